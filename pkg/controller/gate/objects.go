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

// group is an AppGroup as the cache keeps it. Objects are decoded one by one, since
// in a typed list a single bad quantity would hide every group of the cluster.
type group struct {
	metav1.ObjectMeta
	status diktyo.AppGroupStatus
	strict bool
	// graph is nil if err says what is wrong with the group.
	graph *appgroup.Graph
	err   error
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

// topology is a NetworkTopology as the cache keeps it.
type topology struct {
	metav1.ObjectMeta
	status diktyo.NetworkTopologyStatus
	// written is when the weights were last changed.
	written metav1.Time
	// table is nil if err says what is wrong with the topology.
	table cost.Table
	err   error
}

func newTopology(raw *unstructured.Unstructured, weights string) *topology {
	var object diktyo.NetworkTopology
	t := &topology{ObjectMeta: identity(raw), written: raw.GetCreationTimestamp()}
	for _, entry := range raw.GetManagedFields() {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:weights"`)) && t.written.Before(entry.Time) {
			t.written = *entry.Time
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

// hugeExponent finds a quantity such as 1e-999999999, which takes hours to parse.
var hugeExponent = regexp.MustCompile(`"(minBandwidth|bandwidthCapacity|bandwidthAllocated)":"[^"]*[eE][+-]?[0-9]{3}`)

// decode fills in the status first, so that it is known even of a broken object.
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

func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
}

// trimPod drops the bulk of a pod, which no decision reads.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	pod.ManagedFields = nil
	pod.Spec.InitContainers, pod.Spec.Containers = nil, nil
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil })
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = nil, nil
	return pod
}

func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	volume.ObjectMeta, volume.Spec = identity(volume), corev1.PersistentVolumeSpec{ClaimRef: volume.Spec.ClaimRef, NodeAffinity: volume.Spec.NodeAffinity}
	return volume
}

func trimNode(node *corev1.Node) *corev1.Node {
	node.ManagedFields, node.Annotations, node.Status = nil, nil, corev1.NodeStatus{}
	return node
}
