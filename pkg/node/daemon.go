package node

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/dranuma/dranuma/pkg/node/metrics"
)

// Run runs the daemon until ctx ends or one of its parts fails. Pods stay pinned to their CPUs after it returns.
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
	if err := opts.CheckHost(ctx); err != nil {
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
	return p.cleanUp(ctx, probes)
}

// serve runs the daemon's parts until one of them fails or ctx ends. The parts that can change the node state or a
// cgroup start only once the roster lists every running holder. Otherwise they could treat a holder's pod as an
// ordinary pod, and move it off its own CPUs.
func (p *parts) serve(ctx context.Context, probes *probes) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(part func(context.Context) error) { group.Go(func() error { return part(ctx) }) }
	start(p.reporter.Run)
	start(p.runtime.Run)
	start(func(ctx context.Context) error {
		if err := p.restoreRoster(ctx); err != nil {
			return err
		}
		p.guard.Start(ctx)
		start(p.guard.Run)
		start(p.reconciler.Run)
		start(p.holders.Run)
		start(p.kubelet.Run)
		start(p.qos.Run)
		start(p.tuner.Run)
		start(func(ctx context.Context) error { return p.inventory.Run(ctx, p.state) })
		if p.opts.Retire {
			probes.set(p.reconciler.Healthy, p.retiring)
			return p.awaitRetirement(ctx)
		}
		probes.set(p.reconciler.Healthy, func() error { return errors.Join(p.kubelet.Ready(), p.runtime.Ready()) })
		return nil
	})
	return group.Wait()
}

// restoreRoster makes sure that the roster lists the running holders, and writes the node state to the roster. If the
// roster is new, as after a reboot, only the container runtime knows those holders. In that case restoreRoster waits
// for the NRI plugin to connect.
func (p *parts) restoreRoster(ctx context.Context) error {
	host := p.opts.Host()
	if _, err := host.Roster.NodeState(); err != nil {
		running, err := p.runtime.Holders(ctx)
		if err == nil {
			err = p.recovery.fromContainers(ctx, running)
		}
		if err == nil {
			err = host.Adopt(ctx, running)
		}
		if err != nil {
			return fmt.Errorf("take over the running containers: %w", err)
		}
	}
	return p.state.Commit()
}
