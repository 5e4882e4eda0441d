package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These types are cut-down copies of Kubernetes' types, with only the fields that a conversion or a simulation reads. A
// manifest may have other fields that are newer than this program, so checking those is left to the API server.
type (
	podMetadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	podSpec struct {
		NodeName          string                            `json:"nodeName"`
		NodeSelector      map[string]string                 `json:"nodeSelector"`
		Affinity          *corev1.Affinity                  `json:"affinity"`
		Spread            []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
		OS                *corev1.PodOS                     `json:"os"`
		HostUsers         *bool                             `json:"hostUsers"`
		Resources         *corev1.ResourceRequirements      `json:"resources"`
		ResourceClaims    []corev1.PodResourceClaim         `json:"resourceClaims"`
		PriorityClassName string                            `json:"priorityClassName"`
		PreemptionPolicy  *corev1.PreemptionPolicy          `json:"preemptionPolicy"`
		Volumes           []volume                          `json:"volumes"`
		InitContainers    []container                       `json:"initContainers"`
		Containers        []container                       `json:"containers"`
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

// Pod returns the Pod or the pod template, with only the fields that a conversion or a simulation reads. An error means
// that one of those fields is malformed.
func (w Workload) Pod() (corev1.PodTemplateSpec, error) {
	var meta podMetadata
	var spec podSpec
	err := cmp.Or(w.err, w.template.peek(&meta, "metadata"), w.template.peek(&spec, "spec"))
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations},
		Spec: corev1.PodSpec{
			NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity,
			TopologySpreadConstraints: spec.Spread, OS: spec.OS, HostUsers: spec.HostUsers,
			Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
			PriorityClassName: spec.PriorityClassName, PreemptionPolicy: spec.PreemptionPolicy, Volumes: emptyDirs(spec.Volumes),
			InitContainers: apiContainers(spec.InitContainers), Containers: apiContainers(spec.Containers),
		},
	}, err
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
