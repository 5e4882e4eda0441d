package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// podPaths has, for each kind of workload, the fields that lead to its pod template.
var podPaths = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template"},
}

// workload is a Pod, or an object with a pod template.
type workload struct {
	object Object
	meta   metadata
	// path is the fields that lead from the object to its pod template, as in [podPaths]. It is empty for a Pod.
	path []string
	// pod is the Pod or the pod template, with only the fields that a conversion reads.
	pod corev1.PodTemplateSpec
}

// These types are cut-down copies of Kubernetes' types, with only the fields that a conversion reads. A manifest may
// have other fields that are newer than this program, so checking those is left to the API server.
type (
	metadata struct {
		Name         string            `json:"name"`
		GenerateName string            `json:"generateName"`
		Namespace    string            `json:"namespace"`
		Labels       map[string]string `json:"labels"`
		Annotations  map[string]string `json:"annotations"`
	}
	podSpec struct {
		NodeName          string                       `json:"nodeName"`
		OS                *corev1.PodOS                `json:"os"`
		Resources         *corev1.ResourceRequirements `json:"resources"`
		ResourceClaims    []corev1.PodResourceClaim    `json:"resourceClaims"`
		PriorityClassName string                       `json:"priorityClassName"`
		PreemptionPolicy  *corev1.PreemptionPolicy     `json:"preemptionPolicy"`
		Volumes           []volume                     `json:"volumes"`
		InitContainers    []container                  `json:"initContainers"`
		Containers        []container                  `json:"containers"`
	}
	container struct {
		Name          string                         `json:"name"`
		RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
		Resources     corev1.ResourceRequirements    `json:"resources"`
		VolumeMounts  []volumeMount                  `json:"volumeMounts"`
	}
	volume struct {
		Name     string `json:"name"`
		EmptyDir *struct {
			Medium corev1.StorageMedium `json:"medium"`
		} `json:"emptyDir"`
	}
	volumeMount struct {
		Name string `json:"name"`
	}
)

// workloadOf extracts the pod template from an object. It returns false if the object's kind is not in [podPaths], or
// if the object opts out of conversion by setting the label [v1alpha1.LabelAlign] to "false".
func workloadOf(object Object) (workload, bool, error) {
	path, ok := podPaths[object.GroupVersionKind().GroupKind()]
	w := workload{object: object, path: path}
	if !ok {
		return w, false, nil
	}
	var meta metadata
	err := cmp.Or(object.peek(&w.meta, "metadata"), object.peek(&meta, slices.Concat(path, []string{"metadata"})...))
	if err != nil || cmp.Or(meta.Labels[v1alpha1.LabelAlign], w.meta.Labels[v1alpha1.LabelAlign]) == "false" {
		return w, false, err
	}
	var spec podSpec
	if err := object.peek(&spec, slices.Concat(path, []string{"spec"})...); err != nil {
		return w, false, err
	}
	w.pod = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Annotations: meta.Annotations},
		Spec: corev1.PodSpec{
			NodeName: spec.NodeName, OS: spec.OS, Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
			PriorityClassName: spec.PriorityClassName, PreemptionPolicy: spec.PreemptionPolicy, Volumes: emptyDirs(spec.Volumes),
			InitContainers: apiContainers(spec.InitContainers), Containers: apiContainers(spec.Containers),
		},
	}
	return w, true, nil
}

func apiContainers(containers []container) []corev1.Container {
	var all []corev1.Container
	for _, c := range containers {
		api := corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: c.Resources}
		for _, mount := range c.VolumeMounts {
			api.VolumeMounts = append(api.VolumeMounts, corev1.VolumeMount{Name: mount.Name})
		}
		all = append(all, api)
	}
	return all
}

func emptyDirs(volumes []volume) (all []corev1.Volume) {
	for _, v := range volumes {
		if v.EmptyDir != nil {
			source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: v.EmptyDir.Medium}}
			all = append(all, corev1.Volume{Name: v.Name, VolumeSource: source})
		}
	}
	return all
}
