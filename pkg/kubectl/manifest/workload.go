package convert

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/manifest"
)

// podPaths says where each kind keeps the metadata and spec of its pods.
var podPaths = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template"},
}

// workload is an object that makes pods, or is one.
type workload struct {
	object manifest.Object
	meta   metadata
	path   []string
	// pod has only the fields that a conversion reads.
	pod corev1.PodTemplateSpec
}

// These types hold the fields that a conversion reads. The API server is left to
// judge all others, which may be newer than this program.
type (
	metadata struct {
		Name         string            `json:"name"`
		GenerateName string            `json:"generateName"`
		Namespace    string            `json:"namespace"`
		Labels       map[string]string `json:"labels"`
		Annotations  map[string]string `json:"annotations"`
	}
	podSpec struct {
		NodeName       string                       `json:"nodeName"`
		OS             *corev1.PodOS                `json:"os"`
		Resources      *corev1.ResourceRequirements `json:"resources"`
		ResourceClaims []corev1.PodResourceClaim    `json:"resourceClaims"`
		InitContainers []container                  `json:"initContainers"`
		Containers     []container                  `json:"containers"`
	}
	container struct {
		Name          string                         `json:"name"`
		RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
		Resources     corev1.ResourceRequirements    `json:"resources"`
	}
)

// workloadOf returns false for another kind, and for a workload that opts out.
func workloadOf(object manifest.Object) (workload, bool, error) {
	path, ok := podPaths[object.GroupVersionKind().GroupKind()]
	w := workload{object: object, path: path}
	if !ok {
		return w, false, nil
	}
	var meta metadata
	err := cmp.Or(object.Peek(&w.meta, "metadata"), object.Peek(&meta, slices.Concat(path, []string{"metadata"})...))
	if err != nil || cmp.Or(meta.Labels[v1alpha1.LabelAlign], w.meta.Labels[v1alpha1.LabelAlign]) == "false" {
		return w, false, err
	}
	var spec podSpec
	if err := object.Peek(&spec, slices.Concat(path, []string{"spec"})...); err != nil {
		return w, false, err
	}
	w.pod = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Annotations: meta.Annotations},
		Spec: corev1.PodSpec{
			NodeName: spec.NodeName, OS: spec.OS, Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
			InitContainers: apiContainers(spec.InitContainers), Containers: apiContainers(spec.Containers),
		},
	}
	return w, true, nil
}

func apiContainers(containers []container) []corev1.Container {
	var all []corev1.Container
	for _, c := range containers {
		all = append(all, corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: c.Resources})
	}
	return all
}
