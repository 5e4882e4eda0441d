package fakenode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
)

// claimUse is what the kubelet remembers of a prepared claim.
type claimUse struct {
	devices []*drapb.Device
	pods    sets.Set[types.UID]
}

// claimsOf returns a pod's claims, by the names that the pod gives them.
func (k *Kubelet) claimsOf(ctx context.Context, pod *corev1.Pod) (map[string]*resourceapi.ResourceClaim, error) {
	claims := map[string]*resourceapi.ResourceClaim{}
	for _, podClaim := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &podClaim)
		if err != nil {
			return nil, err
		}
		if name == nil {
			continue
		}
		claim, err := k.client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, *name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		reserved := slices.ContainsFunc(claim.Status.ReservedFor, func(consumer resourceapi.ResourceClaimConsumerReference) bool {
			return consumer.UID == pod.UID
		})
		if !reserved {
			return nil, fmt.Errorf("claim %s is not reserved for pod %s", claim.Name, pod.Name)
		}
		claims[podClaim.Name] = claim
	}
	return claims, nil
}

// acquire prepares, in one call, those of a pod's claims that no pod uses yet.
func (k *Kubelet) acquire(ctx context.Context, pod *Pod) error {
	var fresh []*resourceapi.ResourceClaim
	k.mu.Lock()
	for _, claim := range pod.Claims {
		if use, ok := k.claims[claim.UID]; ok {
			use.pods.Insert(pod.Object.UID)
		} else {
			fresh = append(fresh, claim)
		}
	}
	k.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	answers, err := k.Prepare(ctx, fresh...)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, answer := range answers {
		uid := fresh[i].UID
		if answer.Err != nil {
			err = errors.Join(err, answer.Err)
			continue
		}
		if k.claims[uid] == nil {
			k.claims[uid] = &claimUse{devices: answer.Devices, pods: sets.New[types.UID]()}
		}
		k.claims[uid].pods.Insert(pod.Object.UID)
	}
	return err
}

// release unprepares, in one call, those of a pod's claims that no other pod uses.
func (k *Kubelet) release(ctx context.Context, pod *Pod) error {
	var unused []*resourceapi.ResourceClaim
	k.mu.Lock()
	for _, claim := range pod.Claims {
		if use, ok := k.claims[claim.UID]; !ok || use.pods.Delete(pod.Object.UID).Len() == 0 {
			delete(k.claims, claim.UID)
			unused = append(unused, claim)
		}
	}
	k.mu.Unlock()
	if len(unused) == 0 {
		return nil
	}
	return k.Unprepare(ctx, unused...)
}

// cdiIDs returns the CDI devices of the requests that a container names.
func (k *Kubelet) cdiIDs(pod *Pod, container *corev1.Container) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var ids []string
	for _, named := range container.Resources.Claims {
		for _, device := range k.claims[pod.Claims[named.Name].UID].devices {
			if serves(device, named.Request) {
				ids = append(ids, device.CdiDeviceIds...)
			}
		}
	}
	return ids
}

// serves tells whether a container that names request gets device. An empty request stands
// for the whole claim.
func serves(device *drapb.Device, request string) bool {
	return request == "" || len(device.RequestNames) == 0 || slices.ContainsFunc(device.RequestNames, func(name string) bool {
		parent, _, _ := strings.Cut(name, "/")
		return parent == request
	})
}
