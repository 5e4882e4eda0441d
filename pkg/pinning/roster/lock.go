package roster

import (
	"context"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/flock"
)

// Lock waits for the roster's lock. Without it, the reconciler could find a pod
// ordinary, and confine it just after the hook had given it its CPUs.
func (r Roster) Lock(ctx context.Context) (unlock func(), err error) {
	// The kernel keeps no order among waiters, so a pass over all pods could take
	// the lock again and again before a hook woke up. Now it must queue first.
	leave, err := flock.Acquire(ctx, filepath.Join(r.dir, "queue"))
	if err != nil {
		return nil, err
	}
	defer leave()
	return flock.Acquire(ctx, filepath.Join(r.dir, "lock"))
}
