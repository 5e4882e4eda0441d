package manifest

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// These types are cut-down copies of Kubernetes' types, with only the fields that a conversion or a simulation reads. A
// manifest may have other fields that are newer than this program, so checking those is left to the API server.
type (
	podMetadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	podSpec struct {
		NodeName       string                       `json:"nodeName"`
		OS             *corev1.PodOS                `json:"os"`
		Resources      *corev1.ResourceRequirements `json:"resources"`
		ResourceClaims []corev1.PodResourceClaim    `json:"resourceClaims"`
		Volumes        []volume                     `json:"volumes"`
		InitContainers []container                  `json:"initContainers"`
		Containers     []container                  `json:"containers"`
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
// that a field is malformed on which the pod's claim depends.
func (w Workload) Pod() (corev1.PodTemplateSpec, error) {
	var meta podMetadata
	var spec podSpec
	err := cmp.Or(w.err, w.template.peek(&meta, "metadata"), w.template.peek(&spec, "spec"))
	pod := corev1.PodTemplateSpec{
		Labels: meta.Labels, Annotations: meta.Annotations,
		Spec: corev1.PodSpec{
			NodeName: spec.NodeName, OS: spec.OS, Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
			InitContainers: apiContainers(spec.InitContainers), Containers: apiContainers(spec.Containers),
			Volumes: emptyDirs(spec.Volumes),
		},
	}
	// No claim depends on these fields, so they may be malformed, as where a GitOps tool has yet to fill in a variable.
	s, t := &pod.Spec, w.template
	_ = errors.Join(
		t.peek(&s.NodeSelector, "spec", "nodeSelector"),
		t.peek(&s.Affinity, "spec", "affinity"),
		t.peek(&s.TopologySpreadConstraints, "spec", "topologySpreadConstraints"),
		t.peek(&s.HostUsers, "spec", "hostUsers"),
		t.peek(&s.Overhead, "spec", "overhead"),
		t.peek(&s.PriorityClassName, "spec", "priorityClassName"),
		t.peek(&s.PreemptionPolicy, "spec", "preemptionPolicy"))
	return pod, err
}

// HasHostPort reports whether one of the pod's containers takes a port of its node.
func (w Workload) HasHostPort() bool {
	onHost := w.template.text("spec", "hostNetwork") == "true"
	var containers []struct {
		Ports []corev1.ContainerPort `json:"ports"`
	}
	_ = w.template.peek(&containers, "spec", "containers") // The API server is left to refuse a malformed port.
	for _, c := range containers {
		if slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return onHost || p.HostPort != 0 }) {
			return true
		}
	}
	return false
}

// Phase returns the phase of a Pod that was read from a cluster, and "" for any other workload.
func (w Workload) Phase() corev1.PodPhase { return corev1.PodPhase(w.template.text("status", "phase")) }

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
