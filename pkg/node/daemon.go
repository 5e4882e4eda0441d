// Package daemon joins the parts of "dranuma node", and runs them.
package daemon

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/preflight"
)

// Run runs the daemon until ctx ends or one of its parts fails. It leaves every
// placement in force when it returns.
func Run(ctx context.Context, opts Options) error {
	m := metrics.New()
	var probes probes
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(groupCtx, opts.HTTPAddress, &probes, m) })
	group.Go(func() error { return run(groupCtx, opts, &probes, m) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func run(ctx context.Context, opts Options, probes *probes, m *metrics.Metrics) error {
	if err := errors.Join(preflight.Cgroups(opts.Node().Cgroups), preflight.KubeletManagers(opts.KubeletRoot),
		preflight.CDI(opts.CDIRoot), preflight.NRI(ctx, opts.NRISocket)); err != nil {
		return fmt.Errorf("preflight: %w", err)
	}
	unlock, err := lockNode(ctx, opts.Paths)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := assemble(ctx, opts, m)
	if err != nil {
		return err
	}
	if err := p.serve(ctx, probes); !errors.Is(err, errRetired) {
		return err
	}
	return p.leave(ctx, probes)
}

// serve runs the parts until one fails.
func (p *parts) serve(ctx context.Context, probes *probes) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(part func(context.Context) error) { group.Go(func() error { return part(ctx) }) }
	start(p.reporter.Run)
	start(p.runtime.Run)
	start(func(ctx context.Context) error {
		if err := p.restoreRoster(ctx); err != nil {
			return err
		}
		// What the first pass repairs is reported only for claims that are tracked.
		for _, record := range p.ledger.Claims() {
			p.reporter.Track(record)
		}
		start(p.reconciler.Run)
		start(p.kubelet.Run)
		start(p.qos.Run)
		start(func(ctx context.Context) error { return p.inventory.Run(ctx, p.stockChanged) })
		if p.opts.Retire {
			probes.set(p.reconciler.Healthy, p.retiring)
			return p.awaitRetirement(ctx)
		}
		probes.set(p.reconciler.Healthy, func() error { return errors.Join(p.kubelet.Ready(), p.runtime.Ready()) })
		return nil
	})
	return group.Wait()
}

func (p *parts) stockChanged() error {
	p.kubelet.ReportLostCPUs()
	return p.reconciler.Refresh()
}

// restoreRoster brings the roster up to date. If it is new, as after a reboot,
// only the runtime knows what runs on which CPUs, so this waits to be told.
func (p *parts) restoreRoster(ctx context.Context) error {
	node := p.opts.Node()
	if _, err := node.Roster.Node(); err != nil {
		running, err := p.runtime.Holders(ctx)
		if err == nil {
			err = p.recovery.FromContainers(ctx, running)
		}
		if err == nil {
			err = node.Adopt(ctx, running)
		}
		if err != nil {
			return fmt.Errorf("take over the running containers: %w", err)
		}
	}
	return p.reconciler.Refresh()
}
