package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// errRetired stops the parts of a daemon that has no claims left to serve.
var errRetired = errors.New("retired")

// gcDelay returns how long the daemon waits after its start before it frees claims that ended without an unprepare.
// Only a retiring daemon waits, so that the kubelet has time to unprepare those claims. The kubelet retries an
// unprepare every minute. If the daemon freed the claims itself and was then uninstalled, the kubelet would retry for
// ever, with no daemon to answer.
func (o Options) gcDelay() time.Duration {
	if o.Retire {
		return 3 * time.Minute
	}
	return 0
}

// retiring is the readiness check of a retiring daemon that still waits for its claims to end. It always fails, because
// a retiring daemon turns ready only when the chart can be uninstalled.
func (p *parts) retiring() error {
	var names []string
	for _, record := range p.ledger.Records() {
		names = append(names, record.String())
	}
	return fmt.Errorf("retiring, once every claim on the node has ended; prepared: [%.500s]", strings.Join(names, " "))
}

// awaitRetirement returns errRetired once no claim is prepared or allocated.
func (p *parts) awaitRetirement(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, p.opts.RescanPeriod, true, func(context.Context) (bool, error) {
		select {
		case <-p.state.Published():
			return p.state.Placer().IsEmpty() && len(p.ledger.Records()) == 0, nil
		default:
			return false, nil
		}
	})
	return cmp.Or(err, errRetired)
}

// cleanUp puts the node back as it was without the driver, reports the daemon ready, and
// waits for ctx to end. If it is interrupted, the next daemon repeats it.
func (p *parts) cleanUp(ctx context.Context, probes *probes) error {
	machine := p.state.Placer().Machine
	allCPUs := machine.CPUs.Union(machine.Offline)
	all := desired.Cpuset{CPUs: allCPUs, Mems: p.state.NodeState().AllMems}
	err := errors.Join(p.inventory.Withdraw(ctx), p.reconciler.ResetSystemd(ctx, all), p.reconciler.ResetMemoryLow(ctx),
		p.opts.Host().Reset(ctx, allCPUs), p.tuner.Sync(ctx))
	if err != nil {
		return err
	}
	// Only the contents are removed, because the two directories are mount points in the daemon's pod. The hook is
	// removed by name, because its directory may hold other programs.
	if err := errors.Join(safefile.Remove(p.opts.CDI().HookPath), p.opts.CDI().RemoveDamaged(),
		removeContents(p.opts.RunDir), removeContents(p.opts.dataDir())); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Retired; the driver can be uninstalled from this node")
	ok := func() error { return nil }
	probes.set(ok, ok)
	<-ctx.Done()
	return nil
}

func removeContents(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}
