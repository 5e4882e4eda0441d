package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// withPool takes CPUs from one device for another, for which the daemon must find the claims that are not prepared yet.
const withPool = "{apiVersion: dra.numa/v1alpha1, kind: NodeConfig, protectMemory: true, pools: [{name: web, cpusPerNUMANode: 2}]}"

// growthFigures compares the largest answer to one daemon in the small cluster with the largest to a like daemon once
// other nodes have joined. The control is the size of a list of all claims at those two times.
func growthFigures(ctx context.Context, client kubernetes.Interface, first, second *node) ([]figure.Figure, error) {
	small, errSmall := first.largestAnswer(ctx, client)
	listSmall, errList := client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err := errors.Join(errSmall, errList); err != nil {
		return nil, err
	}
	err := testbed.Step(fmt.Sprintf("Adding %d nodes with %d claims each", otherNodes, claimsPerNode), func() error {
		return addOtherNodes(ctx, client)
	})
	if err != nil {
		return nil, err
	}
	large, errLarge := second.largestAnswer(ctx, client)
	listLarge, errList := client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err := errors.Join(errLarge, errList); err != nil {
		return nil, err
	}
	fmt.Printf("a list of all claims: %d bytes for %d, and %d bytes for %d\n",
		listSmall.Size(), len(listSmall.Items), listLarge.Size(), len(listLarge.Items))
	return []figure.Figure{
		figure.AtMost("largest_api_answer_growth", float64(large)/float64(small), 1.1),
		figure.Of("list_of_all_claims_growth", float64(listLarge.Size())/float64(listSmall.Size())),
	}, nil
}

// largestAnswer restarts the daemon with a new CPU pool, and returns the bytes of the largest answer, watches included,
// from its start until it offers the pool.
func (n *node) largestAnswer(ctx context.Context, client kubernetes.Interface) (int, error) {
	n.Daemon.Stop()
	n.api.Take()
	n.Daemon.Args = []string{"--settle-time=1s"}
	if err := errors.Join(n.Mount(map[string]string{filepath.Base(n.Paths.Config): withPool}), n.StartDaemon(ctx)); err != nil {
		return 0, err
	}
	err := testbed.Eventually(ctx, func(ctx context.Context) error {
		list, err := client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
		if err == nil && !slices.ContainsFunc(list.Items, hasPool) {
			return errors.New("the node offers no pool")
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	var largest fakenode.Request
	requests, total := n.api.Take(), 0
	for _, r := range requests {
		if total += r.Bytes; r.Bytes > largest.Bytes {
			largest = r
		}
	}
	fmt.Printf("a start and a change: %d requests and %d bytes; the largest is %+v\n", len(requests), total, largest)
	return largest.Bytes, nil
}

func hasPool(slice resourceapi.ResourceSlice) bool {
	return slices.ContainsFunc(slice.Spec.Devices, func(d resourceapi.Device) bool {
		tier := d.Attributes[v1alpha1.AttributeTier].StringValue
		return tier != nil && v1alpha1.Tier(*tier) == v1alpha1.TierShared
	})
}
