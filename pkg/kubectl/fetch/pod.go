package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// PodNames returns the names of the pods in r.Namespace.
func (r Reader) PodNames(ctx context.Context) ([]string, error) {
	return namesOf(list[*corev1.Pod](ctx, r.Client.CoreV1().Pods(r.Namespace).List, metav1.ListOptions{}))
}

// NamespaceNames returns the names of all namespaces.
func (r Reader) NamespaceNames(ctx context.Context) ([]string, error) {
	return namesOf(list[*corev1.Namespace](ctx, r.Client.CoreV1().Namespaces().List, metav1.ListOptions{}))
}

// namesOf turns the results of [list] into the names of the objects, and passes the error on.
func namesOf[Item metav1.Object](objects []Item, err error) (names []string, _ error) {
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names, err
}

// Pod returns a pod of r.Namespace with its claims, and with its warning Events if the user may list them. A missing
// claim or template is recorded in the result. If the pod is missing, the error satisfies [apierrors.IsNotFound].
func (r Reader) Pod(ctx context.Context, name string) (snapshot.Pod, error) {
	object, err := r.Client.CoreV1().Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return snapshot.Pod{}, fmt.Errorf("get the pod in namespace %s: %w", r.Namespace, err)
	}
	pod := snapshot.Pod{Pod: object}
	for _, entry := range object.Spec.ResourceClaims {
		claimName, _, err := resourceclaim.Name(object, &entry)
		if err == nil && claimName == nil {
			continue // The pod's status says that this entry needs no claim.
		}
		claim := snapshot.PodClaim{Name: ptr.Deref(claimName, ""), Template: ptr.Deref(entry.ResourceClaimTemplateName, "")}
		sameName := func(other snapshot.PodClaim) bool { return other.Name == claim.Name }
		if claim.Name != "" && slices.ContainsFunc(pod.Claims, sameName) {
			continue
		}
		if err := r.resolve(ctx, &claim); err != nil {
			return pod, err
		}
		pod.Claims = append(pod.Claims, claim)
	}
	pod.Warnings, err = list[*corev1.Event](ctx, r.Client.CoreV1().Events(r.Namespace).List, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.uid": string(object.UID), "type": corev1.EventTypeWarning}.String(),
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return pod, fmt.Errorf("list Events: %w", err)
	}
	slices.SortStableFunc(pod.Warnings, func(a, b *corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	return pod, nil
}

// resolve sets c.Claim to the ResourceClaim that c names, if it exists. If no claim has been made from c's
// ResourceClaimTemplate yet, it looks the template up instead, and records in c.TemplateMissing whether the template is
// missing.
func (r Reader) resolve(ctx context.Context, c *snapshot.PodClaim) error {
	if c.Name != "" {
		claim, err := r.Client.ResourceV1().ResourceClaims(r.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		if err == nil {
			c.Claim = claim
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("get ResourceClaim %s: %w", c.Name, err)
		}
		return nil
	}
	_, err := r.Client.ResourceV1().ResourceClaimTemplates(r.Namespace).Get(ctx, c.Template, metav1.GetOptions{})
	c.TemplateMissing = apierrors.IsNotFound(err)
	if tolerated := c.TemplateMissing || apierrors.IsForbidden(err); err != nil && !tolerated {
		return fmt.Errorf("get ResourceClaimTemplate %s: %w", c.Template, err)
	}
	return nil
}

// lastSeen returns when an Event last occurred. Which field has that time depends on the API that wrote the Event.
func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}

// ClusterFor reads the objects that are needed to explain a pod's claims. For a pod with a node, those are the node's
// ResourceSlices and daemon. For a pod without one, they are all ResourceSlices, DeviceClasses, DeviceTaintRules,
// nodes and claims, and the priorities of the pods that hold claims. If the user may not list slices or classes, the
// result has NoDevices set, and there is no error.
func (r Reader) ClusterFor(ctx context.Context, pod snapshot.Pod) (c snapshot.Cluster, err error) {
	if len(pod.Claims) == 0 {
		return c, nil
	}
	if node := pod.Spec.NodeName; node != "" {
		err = r.addSlices(ctx, &c, fields.Set{resourceapi.ResourceSliceSelectorNodeName: node})
	} else if err = r.addSlices(ctx, &c, nil); err == nil {
		c.Classes, err = list[*resourceapi.DeviceClass](ctx, r.Client.ResourceV1().DeviceClasses().List, metav1.ListOptions{})
		if err != nil {
			err = fmt.Errorf("list DeviceClasses: %w", err)
		}
	}
	if apierrors.IsForbidden(err) {
		gap := "the nodes' devices were not examined: " + err.Error()
		return snapshot.Cluster{NoDevices: true, Gaps: []string{gap}}, nil
	}
	if err == nil && pod.Spec.NodeName == "" {
		if err = r.addNodesAndClaims(ctx, &c, metav1.ListOptions{}); err == nil {
			err = errors.Join(r.addTaintRules(ctx, &c), r.addPriorities(ctx, &c, pod))
		}
	} else if err == nil && pod.Status.Phase == corev1.PodRunning {
		c.Daemon = r.daemonOn(ctx, pod.Spec.NodeName)
	}
	return c, err
}
