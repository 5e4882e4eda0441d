package inventory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
)

// provisionRetry is the time between attempts to resize the hugepage pools. It is long because each
// attempt makes the kernel compact memory.
const provisionRetry = 5 * time.Minute

// provisioning is the outcome of the last attempt to give the hugepage pools their configured sizes. It is reset
// whenever the [target] changes. A successful attempt resets it too, because the machine's new hugepages change the
// target.
type provisioning struct {
	at  time.Time
	err error
	// blocked is true if the last listing of ResourceClaims showed that claims prevent resizing the hugepage pools. It
	// must be remembered, because between listings the daemon cannot see claims that are not prepared yet.
	blocked bool
}

// resizablePools returns the sizes that the hugepage pools can be given without harming a claim.
func (t *target) resizablePools(usage transition.Usage) []offer.HugepagePool {
	return transition.Resize(t.pools, t.machine, t.unresized, usage)
}

// poolsCanChange reports whether the hugepage pools can be resized now. That is so if provisionRetry has passed since
// the last attempt, and at least one hugepage pool can get closer to its configured size without harming a claim.
func (inv *Inventory) poolsCanChange(usage transition.Usage) bool {
	return time.Since(inv.provision.at) > provisionRetry && len(inv.target.resizablePools(usage)) > 0
}

// resizePools asks the kernel to give the hugepage pools their configured sizes, as far as claims allow. The given
// usage must include the claims that are allocated but not prepared yet. The next read of sysfs shows how many pages
// the kernel gave.
func (inv *Inventory) resizePools(ctx context.Context, usage transition.Usage) {
	if !inv.poolsCanChange(usage) {
		inv.provision.blocked = len(inv.target.resizablePools(usage)) == 0
		return
	}
	inv.provision = provisioning{at: time.Now()}
	for _, pool := range inv.target.resizablePools(usage) {
		klog.FromContext(ctx).Info("Resizing a hugepage pool",
			"numaNode", pool.NUMANode, "size", pool.Size.String(), "pages", pool.Pages)
		inv.provision.err = errors.Join(inv.provision.err, setHugepages(inv.HostRoot, pool))
	}
}

// setHugepages asks the kernel to resize a hugepage pool. If the kernel cannot find enough memory,
// it allocates fewer pages and reports no error.
func setHugepages(hostRoot string, pool offer.HugepagePool) error {
	path := filepath.Join(machine.HugepagePoolDir(hostRoot, pool.NUMANode, pool.Size), "nr_hugepages")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = fmt.Fprintln(f, pool.Pages)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("set the %s pool of NUMA node %d to %d pages: %w", pool.Size, pool.NUMANode, pool.Pages, err)
	}
	return nil
}

// poolShortfall returns a warning that says which hugepage pools do not have their configured size, and why. It returns
// "" if they all do, if the daemon has yet to try resizing them, or if the outcome of that is not known yet.
func (inv *Inventory) poolShortfall(usage transition.Usage) string {
	var pools []string
	for _, pool := range transition.Unmet(inv.target.pools, inv.target.machine) {
		pools = append(pools, fmt.Sprintf("NUMA node %d has %d pages of %s, not %d",
			pool.NUMANode, transition.Pages(pool, inv.target.machine), pool.Size, pool.Pages))
	}
	var why string
	switch attempt := inv.provision; {
	case len(pools) == 0:
		return ""
	case attempt.err != nil:
		why = attempt.err.Error()
	case attempt.blocked || len(inv.target.resizablePools(usage)) == 0:
		why = "claims hold the pages or the memory, and the change waits for them to end"
	case !attempt.at.IsZero() && !usage.Settled:
		why = "the kernel could not resize the pool that far; " +
			"free some memory, or allocate the pages on the kernel command line"
	default:
		return ""
	}
	return strings.Join(pools, "; ") + ": " + why
}
