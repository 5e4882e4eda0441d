package v1alpha1

// The labels of a conversion. A conversion rewrites a pod to get its CPUs and memory from a claim,
// and generates the ResourceClaimTemplate for that claim. The controller's webhook and
// "kubectl-numa convert" both convert pods.
const (
	// LabelAlign with the value "true" on a pod asks for the pod to be converted to use a claim. "false" opts
	// the pod out.
	LabelAlign = DriverName + "/align"
	// LabelTemplate is "true" on a ResourceClaimTemplate that a conversion made.
	LabelTemplate = DriverName + "/generated"
)

// The annotations of a pod that control how the pod is converted.
const (
	// AnnotationMaxNUMANodes is the maximum number of NUMA nodes that a converted pod's CPUs and memory may come from. The
	// default is 1.
	AnnotationMaxNUMANodes = DriverName + "/max-numa-nodes"
	// AnnotationClass names the DeviceClass for the requests in a converted pod's claim. The default is
	// [DriverName]. The class of a tier or a pool, such as l3.dra.numa, is used for CPUs only, and memory
	// then comes from the default class.
	AnnotationClass = DriverName + "/class"
	// AnnotationConfig holds the [ClaimConfig] for a converted pod's claim, in YAML or JSON.
	AnnotationConfig = DriverName + "/config"
	// AnnotationAlignWith lists, with commas, the devices that must be on the pod's NUMA node. An item is either an entry
	// of the pod's spec.resourceClaims that names a ResourceClaimTemplate, or a device plugin's resource, such as
	// "example.com/sriov_left".
	AnnotationAlignWith = DriverName + "/align-with"
)

// AnnotationOriginalResources holds a pod's resource requests and limits as they were before a
// conversion moved amounts from them into the claim. If the pod is converted again, the conversion
// starts from these originals.
const AnnotationOriginalResources = DriverName + "/original-resources"

// AnnotationOriginalClaims holds the entries of a pod's spec.resourceClaims that a conversion merged into the generated
// claim because of [AnnotationAlignWith]. If the pod is converted again, the conversion starts from these entries.
const AnnotationOriginalClaims = DriverName + "/original-claims"

// PodClaimName is the name under which a converted pod lists its claim in spec.resourceClaims.
const PodClaimName = "dranuma"

// TemplateNamePrefix starts the name of a ResourceClaimTemplate that a conversion made. The
// rest of the name is a hash of the template's spec.
const TemplateNamePrefix = "dranuma-"
