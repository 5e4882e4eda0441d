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

// The numbers of other nodes in the small and in the large cluster. Both have more claims than fit into one page of the
// daemon's list.
const smallCluster, largeCluster = 30, 120

// growthFigures compares the answers to one daemon in the small cluster with those to a like daemon in the large
// cluster. The control is the size of an unpaged list of all claims at those two times.
func growthFigures(ctx context.Context, client kubernetes.Interface, first, second *node) ([]figure.Figure, error) {
	small, err := first.answersAfterAdding(ctx, client, 0, smallCluster)
	if err != nil {
		return nil, err
	}
	large, err := second.answersAfterAdding(ctx, client, smallCluster, largeCluster)
	if err != nil {
		return nil, err
	}
	return []figure.Figure{
		figure.AtMost("largest_api_answer_growth", worstGrowth(small.largest, large.largest), 1.1),
		figure.Of("all_api_answers_growth", float64(large.total)/float64(small.total)),
		figure.Of("list_of_all_claims_growth", float64(large.allClaims)/float64(small.allClaims)),
	}, nil
}

// question is what like requests have in common.
type question struct {
	method, path string
	watch        bool
}

// answers holds the bytes of the largest answer to each of a daemon's questions, of all its answers together, and of an
// unpaged list of all claims.
type answers struct {
	largest          map[question]int
	total, allClaims int
}

// worstGrowth returns the highest factor by which the answer to a question has grown. A question that only one daemon
// asked names a single object, such as its Node, and is left out.
func worstGrowth(small, large map[question]int) (worst float64) {
	for q, bytes := range small {
		if bytes > 0 && large[q] > 0 {
			fmt.Printf("%+v: %d bytes, and then %d\n", q, bytes, large[q])
			worst = max(worst, float64(large[q])/float64(bytes))
		}
	}
	return worst
}

// answersAfterAdding calls [addOtherNodes], and then measures the answers in the cluster that results.
func (n *node) answersAfterAdding(ctx context.Context, client kubernetes.Interface, first, end int) (answers, error) {
	err := testbed.Step(fmt.Sprintf("Adding %d nodes with %d claims each", end-first, claimsPerNode), func() error {
		return addOtherNodes(ctx, client, first, end)
	})
	if err != nil {
		return answers{}, err
	}
	requests, errRequests := n.startWithPool(ctx, client)
	list, errList := client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err := errors.Join(errRequests, errList); err != nil {
		return answers{}, err
	}
	result := answers{largest: map[question]int{}, allClaims: list.Size()}
	for _, r := range requests {
		q := question{r.Method, r.Path, r.Watch}
		result.largest[q] = max(result.largest[q], r.Bytes)
		result.total += r.Bytes
	}
	fmt.Printf("a start and a change: %d requests and %d bytes\n", len(requests), result.total)
	fmt.Printf("a list of all claims: %d bytes for %d\n", result.allClaims, len(list.Items))
	return result, nil
}

// startWithPool restarts the daemon with a new CPU pool, and returns its requests, watches included, from its start
// until it offers the pool.
func (n *node) startWithPool(ctx context.Context, client kubernetes.Interface) ([]fakenode.Request, error) {
	n.Daemon.Stop()
	n.api.Take()
	n.Daemon.Args = []string{"--settle-time=1s"}
	if err := errors.Join(n.Mount(map[string]string{filepath.Base(n.Paths.Config): withPool}), n.StartDaemon(ctx)); err != nil {
		return nil, err
	}
	err := testbed.Eventually(ctx, func(ctx context.Context) error {
		list, err := client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
		if err == nil && !slices.ContainsFunc(list.Items, hasPool) {
			return errors.New("the node offers no pool")
		}
		return err
	})
	return n.api.Take(), err
}

func hasPool(slice resourceapi.ResourceSlice) bool {
	return slices.ContainsFunc(slice.Spec.Devices, func(d resourceapi.Device) bool {
		tier := d.Attributes[v1alpha1.AttributeTier].StringValue
		return tier != nil && v1alpha1.Tier(*tier) == v1alpha1.TierShared
	})
}
