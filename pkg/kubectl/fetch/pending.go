package fetch

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// addTaintRules sets c.TaintRules. A cluster before Kubernetes 1.37 has none in resource.k8s.io/v1.
func (r Reader) addTaintRules(ctx context.Context, c *snapshot.Cluster) (err error) {
	rules := r.Client.ResourceV1().DeviceTaintRules()
	switch c.TaintRules, err = list[*resourceapi.DeviceTaintRule](ctx, rules.List, metav1.ListOptions{}); {
	case apierrors.IsForbidden(err):
		c.Gaps = append(c.Gaps, "you may not list DeviceTaintRules, so devices that they taint count as usable")
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("list DeviceTaintRules: %w", err)
	}
	return nil
}

// addPriorities sets c.Priorities. It lists the pods of only those namespaces in which c.Claims has a claim in use. A
// namespace that the user may not read is reported as a gap only if the given pod has a priority class.
func (r Reader) addPriorities(ctx context.Context, c *snapshot.Cluster, waiting snapshot.Pod) error {
	namespaces, forbidden := sets.New[string](), 0
	for _, claim := range c.Claims {
		if len(claim.Status.ReservedFor) > 0 {
			namespaces.Insert(claim.Namespace)
		}
	}
	c.Priorities = map[types.UID]int32{}
	for namespace := range namespaces {
		pods, err := list[*corev1.Pod](ctx, r.Client.CoreV1().Pods(namespace).List, metav1.ListOptions{})
		if apierrors.IsForbidden(err) {
			forbidden++
		} else if err != nil {
			return fmt.Errorf("list the pods of namespace %s: %w", namespace, err)
		}
		for _, pod := range pods {
			c.Priorities[pod.UID] = corehelpers.PodPriority(pod)
		}
	}
	if forbidden > 0 && waiting.Spec.PriorityClassName != "" {
		c.Gaps = append(c.Gaps, fmt.Sprintf("you may not list the pods of %d of the namespaces that have claims, "+
			"so their priorities are unknown", forbidden))
	}
	return nil
}
