package state

import (
	"fmt"
	"sync"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Store holds the [Inputs] from which the node state is computed, and writes that state to the roster's node.json. It
// is safe for concurrent use. [Store.Watch] and the methods that return an error may block while node.json is written.
// The other methods never do, so NRI handlers, which must answer quickly, may call them.
type Store struct {
	roster    roster.Roster
	ledger    *ledger.Ledger
	published chan struct{}
	// offerableChanged has a value after [Protection.Offerable] has changed.
	offerableChanged chan struct{}
	// commits has a value after a call of [Store.Commit].
	commits chan struct{}

	// mu is never held during I/O. Nor is it held during a call to the ledger: [Store.Placer] is called with the ledger
	// locked, so the two locks could deadlock.
	mu     sync.Mutex
	inputs Inputs
	// sandboxes has the container runtime's pod sandboxes, by id. The store finds the node agents among them. Until the
	// runtime has listed all its sandboxes, inputs.Agents supplies the node agents from before the daemon's restart.
	sandboxes map[string]Sandbox

	// commitMu is held while node.json is written, so that an older node state never overwrites a newer one.
	commitMu  sync.Mutex
	committed desired.NodeState
	watchers  []chan struct{}
}

// Restore returns a store that continues with the adjustment, the protection and the node agents that the previous
// daemon left in node.json. The given placer supplies the machine and the offer. After a reboot there is no node.json,
// and the store starts with zero values. Restore writes nothing.
func Restore(r roster.Roster, l *ledger.Ledger, placer *placement.Placer, partitions bool) *Store {
	last, _ := r.NodeState() // the first commit replaces a missing or damaged file
	return &Store{
		roster: r, ledger: l, published: make(chan struct{}), sandboxes: map[string]Sandbox{},
		offerableChanged: make(chan struct{}, 1), commits: make(chan struct{}, 1),
		inputs: Inputs{
			Placer: placer, Adjustment: adjustmentOf(last), Protection: protectionOf(last), Agents: last.Agents,
			NoPartitions: !partitions,
		},
	}
}

// Inputs returns the current inputs of the node state. The caller must not change their maps and slices.
func (s *Store) Inputs() Inputs {
	held := s.ledger.Held()
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inputs
	in.Held, in.Agents = held, s.agents()
	return in
}

// NodeState computes the node state from the current inputs. It may be newer than the copy in the roster, which
// [Store.Commit] writes.
func (s *Store) NodeState() desired.NodeState { return s.Inputs().NodeState() }

// Placer returns the [placement.Placer] that chooses CPUs from the node's current offer.
func (s *Store) Placer() *placement.Placer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inputs.Placer
}

// SetPlacer changes what the node offers, and then calls [Store.Commit].
func (s *Store) SetPlacer(placer *placement.Placer) error {
	s.mu.Lock()
	s.inputs.Placer = placer
	s.mu.Unlock()
	return s.Commit()
}

// SetAdjustment stores the policy's latest decision, and then calls [Store.Commit].
func (s *Store) SetAdjustment(adjustment Adjustment) error {
	s.mu.Lock()
	s.inputs.Adjustment = adjustment
	s.mu.Unlock()
	return s.Commit()
}

// MarkPublished announces that the daemon has published its first offer, by closing the channel of
// [Store.Published]. It must be called only once.
func (s *Store) MarkPublished() { close(s.published) }

// Published returns a channel that is closed once this daemon has published an offer. Until then no new claim may be
// placed, because the daemon's offer may still include CPUs that the kubelet reserves.
func (s *Store) Published() <-chan struct{} { return s.published }

// Watch returns a new channel that receives after a changed node state has been written to the roster. Changes that
// come while the watcher is busy are merged into one signal.
func (s *Store) Watch() <-chan struct{} {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	s.watchers = append(s.watchers, make(chan struct{}, 1))
	return s.watchers[len(s.watchers)-1]
}

// Commit writes the node state to node.json if the state has changed, and signals the channels from [Store.Watch].
// Whoever changes the ledger must call Commit next. If the write fails, the store keeps its current [Inputs], and the
// next Commit tries again.
//
// A restarted daemon that finds node.json assumes that the roster lists every running holder. So the first Commit must
// wait until those holders are in the roster.
func (s *Store) Commit() error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	signal(s.commits)
	return s.commit()
}

// Commits returns a channel that receives after [Store.Commit] has been called, and so after every change of the
// ledger, even one that leaves the node state as it is. It is for one reader.
func (s *Store) Commits() <-chan struct{} { return s.commits }

// Repair is like [Store.Commit], but reads node.json first, and so also replaces a
// file that has been damaged or removed.
func (s *Store) Repair() error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	s.committed, _ = s.roster.NodeState()
	return s.commit()
}

func (s *Store) commit() error {
	node := s.NodeState()
	if node.Equal(s.committed) {
		return nil
	}
	if err := s.roster.SetNodeState(node); err != nil {
		return fmt.Errorf("tell the hook the unclaimed CPUs: %w", err)
	}
	s.committed = node
	for _, watcher := range s.watchers {
		signal(watcher)
	}
	return nil
}

// signal puts a value into a channel with a buffer of one, unless it has one already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
