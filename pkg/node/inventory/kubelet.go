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
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// askKubeletEvery is how often the kubelet is asked for its reservedSystemCPUs. Polling is needed because the Node
// shows only how much CPU is reserved. The Node does not change if the kubelet restarts with another set of the same
// size.
const askKubeletEvery = time.Minute

// watchNode starts to watch the named Node until ctx ends, and waits for the first result. It
// returns a function that gives the Node's latest state. It fails if the Node does not exist.
func watchNode(ctx context.Context, client kubernetes.Interface, name string) (func() *corev1.Node, error) {
	var latest atomic.Pointer[corev1.Node]
	keep := func(object any) {
		if node, ok := object.(*corev1.Node); ok {
			latest.Store(node)
		}
	}
	byName := fields.OneTermEqualSelector("metadata.name", name)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", byName),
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

// kubeletReservation is the kubelet's last known reservedSystemCPUs, and the error of the last
// request for them.
type kubeletReservation struct {
	cpus mask.Set
	err  error
	// askedAt is when the kubelet was last asked for its reservedSystemCPUs.
	askedAt time.Time
	// milliCPU is the amount of reserved CPU that the Node showed at askedAt. If the Node later shows another amount, the
	// kubelet is asked for its reservedSystemCPUs at once, without waiting for the next poll.
	milliCPU int64
}

// reservedCPUs returns the kubelet's reservedSystemCPUs. The Node shows how much CPU is reserved, but not which CPUs,
// so the kubelet itself is asked. It is not asked if the amount is zero or not a whole number of CPUs, because a
// kubelet with reservedSystemCPUs always reserves whole CPUs. While the kubelet does not answer, its last answer is
// used.
func (inv *Inventory) reservedCPUs(ctx context.Context, node *corev1.Node, budget offer.Kubelet) mask.Set {
	r := &inv.kubelet
	if budget.MilliCPU == nil {
		return r.cpus
	}
	milliCPU := budget.MilliCPU.Reserved
	if milliCPU == 0 || milliCPU%1000 != 0 {
		*r = kubeletReservation{}
	} else if milliCPU != r.milliCPU || time.Since(r.askedAt) > r.askInterval() {
		cpus, err := askReservedCPUs(ctx, inv.REST, node, inv.KubeletRoot)
		if r.askedAt, r.milliCPU, r.err = time.Now(), milliCPU, err; err == nil {
			r.cpus = cpus
		}
	}
	return r.cpus
}

// askInterval returns the time until the kubelet is asked again for its reservedSystemCPUs. It is short after a
// failure, because until the kubelet answers, the node may be offering the kubelet's reserved CPUs.
func (r kubeletReservation) askInterval() time.Duration {
	if r.err != nil {
		return askKubeletEvery / 10
	}
	return askKubeletEvery
}

// warnings returns a warning if the kubelet did not answer the request for its reservedSystemCPUs. There is no warning
// if the NodeConfig names the reserved CPUs itself, in reserved.cpus.
func (r kubeletReservation) warnings(configured v1alpha1.Reserved) []string {
	if r.err == nil || configured.CPUs != "" {
		return nil
	}
	return []string{"the kubelet's reservedSystemCPUs, if it has any, are unknown, so set reserved.cpus to them: " +
		"ask the kubelet for its reservedSystemCPUs: " + r.err.Error()}
}
