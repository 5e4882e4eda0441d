package gate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// group is an AppGroup as the informer's cache keeps it. The informer lists AppGroups as unstructured objects and
// decodes each separately, because one bad quantity would make a typed list of all AppGroups fail.
type group struct {
	metav1.ObjectMeta
	status diktyo.AppGroupStatus
	strict bool
	// graph has the AppGroup's workloads and the calls between them. It is nil if the AppGroup is invalid.
	graph *appgroup.Graph
	// err says why the AppGroup is invalid, if it is.
	err error
}

func newGroup(raw *unstructured.Unstructured) *group {
	var object diktyo.AppGroup
	g := &group{ObjectMeta: identity(raw)}
	g.err = decode(raw, &object.Status, &object)
	g.status = object.Status
	if g.err == nil {
		g.strict, g.err = strictness(object.Annotations)
	}
	if g.err == nil {
		g.graph, g.err = appgroup.New(&object)
	}
	if g.err != nil {
		g.err = fmt.Errorf("AppGroup %q is invalid: %w", g.Name, g.err)
	}
	return g
}

func strictness(annotations map[string]string) (bool, error) {
	value := annotations[v1alpha1.AnnotationStrict]
	if !slices.Contains([]string{"", "true", "false"}, value) {
		return false, fmt.Errorf(`annotation %s is %.80q; use "true" or "false"`, v1alpha1.AnnotationStrict, value)
	}
	return value == "true", nil
}

// topology is a [diktyo.NetworkTopology] as the informer's cache keeps it: decoded and validated.
type topology struct {
	metav1.ObjectMeta
	status diktyo.NetworkTopologyStatus
	// weightsChanged is when the network costs (spec.weights) were last written, according to metadata.managedFields.
	weightsChanged metav1.Time
	// table has the cost and bandwidth between zones and between regions. It is nil if the NetworkTopology is invalid.
	table cost.Table
	// err says why the NetworkTopology is invalid, if it is.
	err error
}

func newTopology(raw *unstructured.Unstructured, weights string) *topology {
	var object diktyo.NetworkTopology
	t := &topology{ObjectMeta: identity(raw), weightsChanged: raw.GetCreationTimestamp()}
	for _, entry := range raw.GetManagedFields() {
		ownsWeights := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:weights"`))
		if ownsWeights && t.weightsChanged.Before(entry.Time) {
			t.weightsChanged = *entry.Time
		}
	}
	t.err = decode(raw, &object.Status, &object)
	t.status = object.Status
	if t.err == nil {
		t.table, t.err = object.Table(weights)
	}
	if t.err != nil {
		t.err = fmt.Errorf("NetworkTopology %s/%s is invalid: %w", t.Namespace, t.Name, t.err)
	}
	return t
}

// hugeExponent finds, in the JSON of an AppGroup or NetworkTopology, a quantity such as 1e-999999999. Parsing such a
// quantity would take hours, so [decode] refuses the object without parsing its spec.
var hugeExponent = regexp.MustCompile(`"(minBandwidth|bandwidthCapacity|bandwidthAllocated)":"[^"]*[eE][+-]?[0-9]{3}`)

// decode fills a typed object from an unstructured one. The second argument must point to the typed object's Status
// field. That field is decoded first, so that the caller gets the status even if the spec is invalid.
func decode[S, T any](raw *unstructured.Unstructured, status *S, object *T) error {
	data, err := raw.MarshalJSON()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &struct{ Status *S }{status}); err != nil {
		return err
	}
	if match := hugeExponent.FindSubmatch(data); match != nil {
		return fmt.Errorf("a %s has an exponent of more than two digits; write a quantity such as 100Mi", match[1])
	}
	return json.Unmarshal(data, object)
}

// identity returns only the metadata that identifies an object and its version.
func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(),
	}
}

// trimPod drops the large parts of a pod that network-aware placement never reads, to keep the informer's cache small.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	pod.ManagedFields = nil
	pod.Spec.InitContainers, pod.Spec.Containers = nil, nil
	lacksClaim := func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim == nil }
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, lacksClaim)
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = nil, nil
	return pod
}

func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	volume.ObjectMeta = identity(volume)
	volume.Spec = corev1.PersistentVolumeSpec{ClaimRef: volume.Spec.ClaimRef, NodeAffinity: volume.Spec.NodeAffinity}
	return volume
}

func trimNode(node *corev1.Node) *corev1.Node {
	node.ManagedFields, node.Annotations, node.Status = nil, nil, corev1.NodeStatus{}
	return node
}
