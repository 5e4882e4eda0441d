package fetch

import (
	"context"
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

	"github.com/dranuma/dranuma/pkg/snapshot"
)

// PodNames returns the names of the namespace's pods.
func (r Reader) PodNames(ctx context.Context) ([]string, error) {
	pods, err := list[*corev1.Pod](ctx, r.Client.CoreV1().Pods(r.Namespace).List, metav1.ListOptions{})
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names, err
}

// NamespaceNames returns the names of all namespaces.
func (r Reader) NamespaceNames(ctx context.Context) ([]string, error) {
	namespaces, err := list[*corev1.Namespace](ctx, r.Client.CoreV1().Namespaces().List, metav1.ListOptions{})
	var names []string
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	return names, err
}

// Pod returns a pod with its claims, and with its Events if the user may list them.
func (r Reader) Pod(ctx context.Context, name string) (snapshot.Pod, error) {
	object, err := r.Client.CoreV1().Pods(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return snapshot.Pod{}, fmt.Errorf("get the pod in namespace %s: %w", r.Namespace, err)
	}
	pod := snapshot.Pod{Pod: object}
	for _, entry := range object.Spec.ResourceClaims {
		claimName, _, err := resourceclaim.Name(object, &entry)
		if err == nil && claimName == nil {
			continue
		}
		claim := snapshot.PodClaim{Name: ptr.Deref(claimName, ""), Template: ptr.Deref(entry.ResourceClaimTemplateName, "")}
		if claim.Name != "" && slices.ContainsFunc(pod.Claims, func(other snapshot.PodClaim) bool { return other.Name == claim.Name }) {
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
	if c.TemplateMissing = apierrors.IsNotFound(err); err != nil && !c.TemplateMissing && !apierrors.IsForbidden(err) {
		return fmt.Errorf("get ResourceClaimTemplate %s: %w", c.Template, err)
	}
	return nil
}

func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}

// Around returns what bears on a pod's claims: the slices of its node, or if it has
// no node yet, all that the scheduler allocates from.
func (r Reader) Around(ctx context.Context, pod snapshot.Pod) (snapshot.Cluster, error) {
	var c snapshot.Cluster
	if len(pod.Claims) == 0 {
		return c, nil
	}
	var err error
	if node := pod.Spec.NodeName; node != "" {
		err = r.addSlices(ctx, &c, fields.Set{resourceapi.ResourceSliceSelectorNodeName: node})
	} else if err = r.addSlices(ctx, &c, nil); err == nil {
		if c.Classes, err = list[*resourceapi.DeviceClass](ctx, r.Client.ResourceV1().DeviceClasses().List, metav1.ListOptions{}); err != nil {
			err = fmt.Errorf("list DeviceClasses: %w", err)
		}
	}
	if apierrors.IsForbidden(err) {
		return snapshot.Cluster{NoDevices: true, Gaps: []string{"the nodes' devices were not examined: " + err.Error()}}, nil
	}
	if err != nil || pod.Spec.NodeName != "" {
		return c, err
	}
	if err := r.addNodes(ctx, &c, metav1.ListOptions{}); err != nil {
		return c, err
	}
	err = r.addClaims(ctx, &c)
	return c, err
}
