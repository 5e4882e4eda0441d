package daemon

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
)

// errRetired stops the parts of a daemon that has no claims left to serve.
var errRetired = errors.New("retired")

// sweepDelay lets the kubelet, which tries every minute, unprepare its claims
// before a retiring daemon frees them and leaves. Otherwise it would try for ever.
func (o Options) sweepDelay() time.Duration {
	if o.Retire {
		return 3 * time.Minute
	}
	return 0
}

// retiring says why a retiring daemon is not ready. Readiness tells the admin
// that the node is clean, and the chart can go.
func (p *parts) retiring() error {
	var names []string
	for _, claim := range p.ledger.Claims() {
		names = append(names, claim.String())
	}
	return fmt.Errorf("retiring, once every claim on the node has ended; prepared: [%.500s]", strings.Join(names, " "))
}

// awaitRetirement returns errRetired once no claim is prepared or allocated.
func (p *parts) awaitRetirement(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, p.opts.RescanPeriod, true, func(context.Context) (bool, error) {
		select {
		case <-p.inventory.Known():
			return p.inventory.Stock().IsEmpty() && len(p.ledger.Claims()) == 0, nil
		default:
			return false, nil
		}
	})
	return cmp.Or(err, errRetired)
}

// leave puts the node back as it was without the driver, and then only waits. If
// it is interrupted, the next daemon does it again.
func (p *parts) leave(ctx context.Context, probes *probes) error {
	machine := p.inventory.Stock().Machine
	if err := errors.Join(p.inventory.Withdraw(ctx), p.opts.Node().Reset(ctx, machine.CPUs.Union(machine.Offline))); err != nil {
		return err
	}
	// The directories themselves are mount points in the daemon's pod.
	if err := errors.Join(removeContents(p.opts.RunDir), removeContents(p.opts.dataDir())); err != nil {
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
