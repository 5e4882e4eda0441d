package roster

import (
	"context"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/safefile"
)

// Lock waits for the roster's lock, which excludes other processes and goroutines. Hold
// it from reading a pod's entry until the pod's cgroups are written. Otherwise the
// reconciler could read that a pod is ordinary, and then take away the CPUs that the
// hook has given the pod in the meantime.
func (r Roster) Lock(ctx context.Context) (unlock func(), err error) {
	// flock does not serve waiters in order, so the reconciler could take the roster's lock for one pod after another
	// while a hook starves. To prevent that, every caller first locks a second file, "queue", and holds that lock until
	// it has the roster's. The reconciler then cannot lock the roster again until the waiting hook has had its turn.
	unlockQueue, err := safefile.Lock(ctx, filepath.Join(r.dir, "queue"))
	if err != nil {
		return nil, err
	}
	defer unlockQueue()
	return safefile.Lock(ctx, filepath.Join(r.dir, "lock"))
}
