package roster

import (
	"context"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/flock"
)

// Lock waits for the roster's lock. Without it, the reconciler could find a pod
// ordinary, and confine it just after the hook had given it its CPUs.
func (r Roster) Lock(ctx context.Context) (unlock func(), err error) {
	return flock.Acquire(ctx, filepath.Join(r.dir, "lock"))
}
