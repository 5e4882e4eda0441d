package main

import (
	"context"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dranuma/dranuma/test/testbed"
)

// watchClaims watches the changes that are made to claims from now on.
func (n *node) watchClaims(ctx context.Context) (watch.Interface, error) {
	list, err := n.claims().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	return n.claims().Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
}

// awaitStatuses returns, in order, the times at which a watch first showed a device status in each holder's claim.
func awaitStatuses(ctx context.Context, watcher watch.Interface, holders []holder) (written []time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, watcher.Stop)()
	missing := sets.New[types.UID]()
	for _, h := range holders {
		missing.Insert(h.claim.UID)
	}
	for event := range watcher.ResultChan() {
		claim, ok := event.Object.(*resourceapi.ResourceClaim)
		if !ok || len(claim.Status.Devices) == 0 || !missing.Has(claim.UID) {
			continue
		}
		if written = append(written, time.Now()); missing.Delete(claim.UID).Len() == 0 {
			return written, nil
		}
	}
	return nil, fmt.Errorf("the watch ended while %d claims had no device status", missing.Len())
}

// writingAfter returns for how long a plugin was writing statuses after it had answered the kubelet, given the times at
// which the writes ended. A wait before the first write does not count. That write is taken to last as long as the
// others do on average.
func writingAfter(answered time.Time, written []time.Time) time.Duration {
	if len(written) < 2 {
		return 0
	}
	first, last := written[0], written[len(written)-1]
	writing := last.Sub(first) * time.Duration(len(written)) / time.Duration(len(written)-1)
	return max(0, min(writing, last.Sub(answered)))
}

// clearStatus waits for a plugin to write a claim's status, and removes it, so
// that the next prepare causes as much work as a new claim's.
func (n *node) clearStatus(ctx context.Context, h holder) error {
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		claim, err := n.claims().Get(ctx, h.claim.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(claim.Status.Devices) == 0 {
			return fmt.Errorf("claim %s has no device status", claim.Name)
		}
		claim.Status.Devices = nil
		_, err = n.claims().UpdateStatus(ctx, claim, metav1.UpdateOptions{})
		return err
	})
}
