// Package boutique is an application and a cluster for tests and benchmarks of
// network-aware placement. The application is shaped like Online Boutique: 11
// services, with 26 pods that ask for 26 CPUs. A zone has 16.
package boutique

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// GroupName is the name of the AppGroup.
const GroupName = "boutique"

// Service is a workload of the application.
type Service struct {
	Selector string
	Replicas int32
	Calls    []string
}

// Services lists the application. Nothing may change it.
var Services = []Service{
	{"frontend", 4, []string{"ad", "cart", "catalog", "checkout", "currency", "recommendation", "shipping"}},
	{"checkout", 2, []string{"cart", "catalog", "currency", "email", "payment", "shipping"}},
	{"recommendation", 2, []string{"catalog"}},
	{"cart", 3, []string{"redis"}},
	{"catalog", 3, nil},
	{"currency", 3, nil},
	{"ad", 2, nil},
	{"shipping", 2, nil},
	{"payment", 2, nil},
	{"email", 2, nil},
	{"redis", 1, nil},
}

// AppGroup returns the group. As is usual for this application, it lists every
// edge both ways, except that to redis. Each asks for 100Mi, and has a bound of
// 15, which keeps it inside a region.
func AppGroup(namespace string) *diktyo.AppGroup {
	group := &diktyo.AppGroup{
		APIVersion: diktyo.AppGroupVersion.String(), Kind: "AppGroup",
		Namespace: namespace, Name: GroupName,
		Spec: diktyo.AppGroupSpec{NumMembers: int32(len(Services)), TopologySortingAlgorithm: diktyo.KahnSort},
	}
	for _, s := range Services {
		member := diktyo.Member{Workload: s.workload(namespace)}
		for _, other := range Services {
			if slices.Contains(s.Calls, other.Selector) || slices.Contains(other.Calls, s.Selector) && s.Selector != "redis" {
				member.Dependencies = append(member.Dependencies, diktyo.Dependency{
					Workload: other.workload(namespace), MinBandwidth: resource.MustParse("100Mi"), MaxNetworkCost: new(int64(15)),
				})
			}
		}
		group.Spec.Workloads = append(group.Spec.Workloads, member)
	}
	return group
}

func (s Service) workload(namespace string) diktyo.Workload {
	return diktyo.Workload{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: s.name(), Selector: s.Selector}
}

func (s Service) name() string { return s.Selector + "-deployment" }

// Deployment returns the service's Deployment.
func (s Service) Deployment(namespace string) *appsv1.Deployment {
	pod := s.Pod(namespace, "")
	return &appsv1.Deployment{
		Namespace: namespace, Name: s.name(),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(s.Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": s.Selector}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}
}

// Pod returns one pod of the service, with the group's labels and no gate.
func (s Service) Pod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		Namespace: namespace, Name: name, Labels: map[string]string{
			"app": s.Selector, v1alpha1.LabelAppGroup: GroupName, v1alpha1.LabelWorkload: s.Selector,
		},
		Spec: corev1.PodSpec{
			// No kubelet would confirm that a pod has ended.
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{{
				Name:  "server",
				Image: "busybox:stable",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi"),
				}},
			}},
		},
	}
}
