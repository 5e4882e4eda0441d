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
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/offer"
)

// A request for the kubelet's reservedSystemCPUs is repeated after a delay that doubles from askKubeletFirst to
// askKubeletMax. The first delay is short because until the kubelet answers, the node may be offering those CPUs.
const (
	askKubeletFirst = 3 * time.Second
	askKubeletMax   = 2 * time.Minute
)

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
	// asked is the kubelet to which that request went.
	asked   kubeletRun
	repeats backoff.Schedule
}

// kubeletRun tells one run of the kubelet from another. Its reservedSystemCPUs can change only between runs, and the
// Node does not show a change to another set of the same size.
type kubeletRun struct {
	// startedAt is zero if the time is unknown.
	startedAt time.Time
	// milliCPU is the amount of reserved CPU that the Node shows.
	milliCPU int64
}

// isDue reports whether to ask the given run of the kubelet now. One answer is enough for a run whose start is known.
// That spares the API server, by which the kubelet has each caller's token and rights reviewed.
func (r *kubeletReservation) isDue(run kubeletRun) bool {
	if run != r.asked {
		r.asked, r.repeats = run, backoff.Schedule{}
	} else if r.err == nil && !run.startedAt.IsZero() {
		return false
	}
	return r.repeats.Try(askKubeletFirst, askKubeletMax)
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
	} else if r.isDue(kubeletRun{startedAt: podresources.At(inv.KubeletRoot).StartedAt(), milliCPU: milliCPU}) {
		cpus, err := askReservedCPUs(ctx, inv.REST, node, inv.KubeletRoot)
		if r.err = err; err == nil {
			r.cpus = cpus
		}
	}
	return r.cpus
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
