package inventory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/topology"
	"github.com/dranuma/dranuma/pkg/transition"
)

// provisionRetry is long because each attempt makes the kernel compact memory.
const provisionRetry = 5 * time.Minute

// provisioning is the last attempt to give hugepage pools their configured size.
// It is forgotten whenever the target changes, as it does when an attempt works.
type provisioning struct {
	at  time.Time
	err error
	// blocked says that the last census found claims in the way. Between two of
	// those, the claims that are not prepared are out of sight.
	blocked bool
}

// poolsCanChange reports whether an attempt is due, and claims would allow one.
func (inv *Inventory) poolsCanChange(usage transition.Usage) bool {
	return time.Since(inv.provision.at) > provisionRetry && len(inv.target.resize(usage)) > 0
}

// resizePools asks the kernel for the configured pools. What it gives shows at
// the next look at the machine.
func (inv *Inventory) resizePools(ctx context.Context, usage transition.Usage) {
	if !inv.poolsCanChange(usage) {
		inv.provision.blocked = len(inv.target.resize(usage)) == 0
		return
	}
	inv.provision = provisioning{at: time.Now()}
	for _, pool := range inv.target.resize(usage) {
		klog.FromContext(ctx).Info("Resizing a hugepage pool", "numaNode", pool.NUMANode, "size", pool.Size.String(), "pages", pool.Pages)
		inv.provision.err = errors.Join(inv.provision.err, topology.SetHugepages(inv.HostRoot, pool.NUMANode, pool.Size, pool.Pages))
	}
}

// poolShortfall says which pools stay at another size than configured, and why.
// It is silent about an attempt that is still to come or to show.
func (inv *Inventory) poolShortfall(usage transition.Usage) string {
	var pools []string
	for _, pool := range transition.Unmet(inv.target.pools, inv.target.machine) {
		pools = append(pools, fmt.Sprintf("NUMA node %d has %d pages of %s, not %d", pool.NUMANode, transition.Pages(pool, inv.target.machine), pool.Size, pool.Pages))
	}
	var why string
	switch attempt := inv.provision; {
	case len(pools) == 0:
		return ""
	case attempt.err != nil:
		why = attempt.err.Error()
	case attempt.blocked || len(inv.target.resize(usage)) == 0:
		why = "claims hold the pages or the memory, and the change waits for them to end"
	case !attempt.at.IsZero() && !usage.Settled:
		why = "the kernel could not resize the pool that far; free some memory, or allocate the pages on the kernel command line"
	default:
		return ""
	}
	return strings.Join(pools, "; ") + ": " + why
}
