package inventory

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/placement"
)

const listPageSize = 500

// readUnprepared returns the claims that may be allocated on this node without having a record yet, and maybe others.
// The API cannot select claims by node, so they are found through the node's pods.
func (inv *Inventory) readUnprepared(ctx context.Context) (claims []resourceapi.ResourceClaim, err error) {
	pods, err := inv.listPods(ctx)
	if apierrors.IsForbidden(err) {
		// The first release's manifest lets the daemon list claims, but not pods.
		return inv.listAllClaims(ctx)
	} else if err != nil {
		return nil, err
	}
	for name := range claimsToRead(pods, inv.Ledger.Records()) {
		claim, err := inv.Client.ResourceV1().ResourceClaims(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err == nil {
			claims = append(claims, *claim)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return claims, nil
}

// listPods returns the pods that are bound to the node, and those that the scheduler has nominated for it, as it does
// while it waits to bind a pod. The daemon's own watch of pods has no nominated ones, and may lag.
func (inv *Inventory) listPods(ctx context.Context) (pods []corev1.Pod, err error) {
	// The nominated pods come first, so that a pod which is bound between the two lists is in at least one. Their empty
	// spec.nodeName lets the API server use its index.
	for _, selector := range []fields.Set{
		{"spec.nodeName": "", "status.nominatedNodeName": inv.NodeName},
		{"spec.nodeName": inv.NodeName},
	} {
		options := metav1.ListOptions{FieldSelector: selector.String()}
		list, err := inv.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, err
		}
		pods = append(pods, list.Items...)
	}
	return pods, nil
}

// claimsToRead returns the claims that the pods name, except those of pods that have ended, and those of running pods
// for which a record tells the devices. A record says nothing for a pod that has yet to run, because the claim may have
// been allocated again for that pod.
func claimsToRead(pods []corev1.Pod, records []*placement.Record) sets.Set[types.NamespacedName] {
	names := sets.New[types.NamespacedName]()
	for i := range pods {
		pod := &pods[i]
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		for _, name := range claimNames(pod) {
			isPlaced := func(r *placement.Record) bool {
				return r.Namespace == pod.Namespace && r.Name == name && !r.Vacated && !r.IsRecovered()
			}
			if pod.Status.Phase != corev1.PodRunning || !slices.ContainsFunc(records, isPlaced) {
				names.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: name})
			}
		}
	}
	return names
}

// claimNames returns the names of a pod's claims, including the one that the scheduler makes for extended resources.
func claimNames(pod *corev1.Pod) (names []string) {
	for _, entry := range pod.Spec.ResourceClaims {
		if name, _, _ := resourceclaim.Name(pod, &entry); name != nil { // nil until a template's claim is created
			names = append(names, *name)
		}
	}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		names = append(names, extended.ResourceClaimName)
	}
	return names
}

// listAllClaims reads every claim in the cluster, and returns those that have a device of this node.
func (inv *Inventory) listAllClaims(ctx context.Context) (claims []resourceapi.ResourceClaim, err error) {
	for options := (metav1.ListOptions{Limit: listPageSize}); ; {
		page, err := inv.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if allocation, _ := placement.AllocationOf(&page.Items[i], inv.NodeName); len(allocation.Results) > 0 {
				claims = append(claims, page.Items[i])
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return claims, nil
		}
	}
}
