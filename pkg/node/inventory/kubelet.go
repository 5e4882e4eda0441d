package inventory

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/kubelet"
	"github.com/dranuma/dranuma/pkg/mask"
)

// askKubeletEvery bounds how long a kubelet that restarts with other reserved
// CPUs, but as many, goes unnoticed.
const askKubeletEvery = time.Minute

// watchNode waits for the Node, and returns a function for its latest state.
func watchNode(ctx context.Context, client kubernetes.Interface, name string) (func() *corev1.Node, error) {
	var latest atomic.Pointer[corev1.Node]
	keep := func(object any) {
		if node, ok := object.(*corev1.Node); ok {
			latest.Store(node)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", fields.OneTermEqualSelector("metadata.name", name)),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: keep, UpdateFunc: func(_, object any) { keep(object) }},
	})
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, ctx.Err()
	}
	if latest.Load() == nil {
		return nil, fmt.Errorf("there is no Node %q; check --node-name", name)
	}
	return latest.Load, nil
}

// reservation is what the kubelet last said of its reservedSystemCPUs.
type reservation struct {
	cpus mask.Set
	err  error
	// askedAt is when it was last asked, and milliCPU its reservation then.
	askedAt  time.Time
	milliCPU int64
}

// reservedCPUs returns the kubelet's reservedSystemCPUs. The Node shows only
// their number, so the kubelet is asked if that could be one.
func (inv *Inventory) reservedCPUs(ctx context.Context, node *corev1.Node, budget allocatable.Kubelet) mask.Set {
	r := &inv.kubelet
	if budget.MilliCPU == nil {
		return r.cpus
	}
	milliCPU := budget.MilliCPU.Reserved
	if milliCPU == 0 || milliCPU%1000 != 0 {
		*r = reservation{}
	} else if milliCPU != r.milliCPU || time.Since(r.askedAt) > r.patience() {
		cpus, err := kubelet.ReservedCPUs(ctx, inv.REST, node, inv.KubeletRoot)
		if r.askedAt, r.milliCPU, r.err = time.Now(), milliCPU, err; err == nil {
			r.cpus = cpus
		}
	}
	return r.cpus
}

// patience is short after a failure, because until the kubelet answers, its
// reserved CPUs may be on offer.
func (r reservation) patience() time.Duration {
	if r.err != nil {
		return askKubeletEvery / 10
	}
	return askKubeletEvery
}

// warnings reports a kubelet that did not answer, unless the config makes up for it.
func (r reservation) warnings(configured v1alpha1.Reserved) []string {
	if r.err == nil || configured.CPUs != "" {
		return nil
	}
	return []string{fmt.Sprintf("the kubelet's reservedSystemCPUs, if it has any, are unknown, so set reserved.cpus to them: %v", r.err)}
}
