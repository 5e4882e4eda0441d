package crash

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/placement"
)

// witness remembers what the daemon has told the kubelet.
type witness struct {
	mu sync.Mutex
	// placements has each claim from the first prepare that succeeded until just
	// before the first attempt to unprepare it.
	placements map[types.UID]mask.Set
	tally      tally
	// refusals has the daemon's errors since they were last taken.
	refusals []string
}

// tally counts calls by their outcome.
type tally struct {
	succeeded, refused int
	// cutOff are those that the daemon had been sent when it died.
	cutOff int
	// finished counts claims, from their first prepare to their unprepare.
	finished int
}

// acknowledge notes a claim's CPUs, and fails if they break a promise.
func (w *witness) acknowledge(uid types.UID, cpus mask.Set) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for other, theirs := range w.placements {
		if other == uid && theirs != cpus {
			return fmt.Errorf("claim %s moved from CPUs %s to %s", uid, theirs, cpus)
		}
		if other != uid && theirs.Overlaps(cpus) {
			return fmt.Errorf("claims %s and %s both hold CPUs %s", uid, other, theirs.Intersect(cpus))
		}
	}
	w.placements[uid] = cpus
	return nil
}

func (w *witness) forget(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.placements, uid)
}

// audit checks the ledger of a daemon that is dead, before its successor can
// rebuild anything. Records that share a CPU count as damaged.
func (w *witness) audit(dir string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	records, damaged, err := ledger.Read(dir)
	for _, damage := range damaged {
		err = errors.Join(err, fmt.Errorf("%s is damaged: %w", damage.Path, damage.Err))
	}
	for uid, cpus := range w.placements {
		if !slices.ContainsFunc(records, func(r *placement.Record) bool { return r.UID == string(uid) && r.CPUs() == cpus }) {
			err = errors.Join(err, fmt.Errorf("the ledger has lost that claim %s holds CPUs %s", uid, cpus))
		}
	}
	return err
}

// observe counts the outcome of a call, and returns it.
func (w *witness) observe(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	transport, isTransport := status.FromError(err)
	switch {
	case err == nil:
		w.tally.succeeded++
	case !isTransport || transport.Code() == codes.Unknown:
		w.tally.refused++
		w.refusals = append(w.refusals, err.Error())
	case strings.Contains(transport.Message(), "error reading from server"):
		w.tally.cutOff++
	}
	return err
}

func (w *witness) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally.finished++
}

func (w *witness) count() tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tally
}

// struck reports whether a call has met the fault since the last time of asking.
func (w *witness) struck(f fault) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	refusals := w.refusals
	w.refusals = nil
	return slices.ContainsFunc(refusals, func(message string) bool {
		return strings.Contains(message, f.cause) && strings.Contains(message, f.dir)
	})
}
