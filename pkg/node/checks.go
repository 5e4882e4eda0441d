package node

import (
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/node/preflight"
)

// CheckHost runs the preflight checks that need nothing of the driver on the node yet. The daemon and
// "dranuma doctor" both call it, so a new check of the host belongs here.
func (p Paths) CheckHost(ctx context.Context) error {
	return errors.Join(preflight.Cgroups(p.Host().Cgroups), preflight.KubeletManagers(p.KubeletRoot),
		preflight.CDI(p.CDIRoot), preflight.NRI(ctx, p.NRISocket))
}

// CheckHook runs the preflight check of the hook, which the daemon must have installed.
func (p Paths) CheckHook(ctx context.Context) error {
	return preflight.Hook(ctx, p.CDI().HookPath, p.HostRoot)
}
