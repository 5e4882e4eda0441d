package v1alpha1

// The labels of pods that are converted to use a claim, and of their templates.
const (
	// LabelAlign on a pod asks for the conversion with "true", and refuses it with
	// "false".
	LabelAlign = DriverName + "/align"
	// LabelTemplate is "true" on a ResourceClaimTemplate that a conversion made.
	LabelTemplate = DriverName + "/generated"
)

// The annotations by which a pod steers its conversion.
const (
	// AnnotationMaxNUMANodes is the most NUMA nodes that the pod may span. The
	// default is 1.
	AnnotationMaxNUMANodes = DriverName + "/max-numa-nodes"
	// AnnotationClass names the DeviceClass of the pod's requests. The default is
	// [DriverName]. A class below that name, such as l3.dra.numa, has CPUs only, and
	// leaves memory to the default.
	AnnotationClass = DriverName + "/class"
	// AnnotationConfig holds a [ClaimConfig] in YAML or JSON.
	AnnotationConfig = DriverName + "/config"
)

// AnnotationOriginalResources is written by a conversion that moves amounts from
// a pod's resources into its claim. It lets a later conversion start over.
const AnnotationOriginalResources = DriverName + "/original-resources"

// PodClaimName is the entry in a converted pod's spec.resourceClaims.
const PodClaimName = "dranuma"

// TemplateNamePrefix starts the name of a ResourceClaimTemplate that a conversion
// made. A hash of its spec follows.
const TemplateNamePrefix = "dranuma-"
