package protection

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/pinning"
)

const (
	// calmPeriods is how many periods must pass, without a pod losing a NUMA node, before pods get NUMA nodes back. It
	// keeps claims that come and go from migrating the same pods again and again.
	calmPeriods = 12
	// pollsPerPeriod is how often the free hugepages are counted in each period. That is cheap, and the sooner the offer
	// follows them, the fewer claims are allocated pages that are gone.
	pollsPerPeriod = 5
)

// Options holds the settings of a [Guard], and the parts of the daemon that it uses. All are required.
type Options struct {
	// Period is the time between two looks at the memory when nothing else causes a round.
	Period time.Duration
	// HostRoot is the directory that holds the machine's sys.
	HostRoot string
	Host     pinning.Host
	State    *state.Store
	Ledger   *ledger.Ledger
	Reporter *status.Reporter
	// Pods returns the node's pods as far as they are known, and whether they have been listed once. It must not wait.
	Pods func() (pods []*corev1.Pod, isListed bool)
	// Cgroups is the part that applies the node state.
	Cgroups Cgroups
}

// Cgroups is what a [Guard] needs of the reconciler. A pass sets all pods' cgroups, and waits for their pages to
// migrate.
type Cgroups interface {
	// LastPass returns when the last complete pass began.
	LastPass() time.Time
	// AwaitPass returns once a pass that began no earlier than the given time is complete.
	AwaitPass(ctx context.Context, since time.Time) error
}

// Guard protects the promises of one node while [Guard.Run] runs. Its other methods may be called from any goroutine.
type Guard struct {
	Options
	// requests carries the channel on which a caller waits for the next round.
	requests chan chan<- round
	// turn is held by the one claim with hugepages that is being admitted.
	turn chan struct{}

	mu sync.Mutex
	// pending has the promises of the claims that are being admitted, by claim UID.
	pending map[string][]plan.Promise
	// starting has the UIDs of the pods that are being admitted.
	starting map[string]bool
	// isIdle says that the last round found nothing promised and no pod confined.
	isIdle bool
	// leeway is the memory that the last round found spare, less what has been admitted since. It is nil if that round
	// failed, or did not know the pods' requests.
	leeway *plan.Leeway
	// leewayMovedAt is that round's movedAt. The memory is spare only once those moves are complete.
	leewayMovedAt time.Time
	// newcomers have been admitted without a round since the latest round began, which may have missed them.
	newcomers []plan.Newcomer

	// Only Start and Run use the remaining fields.
	last round
	// widenedAt is when pods last got NUMA nodes back, or had the chance to.
	widenedAt time.Time
	// unmovable has each pod's [plan.Pod.Unmovable], by pod UID.
	unmovable map[string][]plan.Kind
	// isRoundDue says that the next round should not wait for the period to end.
	isRoundDue bool
	// memoryWarned has the time at which each claim's MemoryAtRisk warning was last set, by claim UID.
	memoryWarned map[string]time.Time
	// hugepages follows the files in hugepagePaths, which count the free hugepages.
	hugepages     kernelfile.Telltales
	hugepagePaths []string
	// glancedAt is when a poll last took a glance, or a round began.
	glancedAt time.Time
}

// New returns a guard that decides nothing until [Guard.Start] is called.
func New(opts Options) *Guard {
	return &Guard{
		Options: opts, requests: make(chan chan<- round, 256), turn: make(chan struct{}, 1),
		pending: map[string][]plan.Promise{}, starting: map[string]bool{}, memoryWarned: map[string]time.Time{},
	}
}

// Start runs the first round, so that the first offer leaves out the hugepages that others use. It must be called once,
// before [Guard.Run], when the roster lists every running holder.
func (g *Guard) Start(ctx context.Context) {
	if g.widenedAt = time.Now(); len(g.State.Inputs().Protection.PodMems) > 0 {
		// The previous daemon may have stopped before it had moved the pods.
		g.last.movedAt, g.last.hugepagesMovedAt = g.widenedAt, g.widenedAt
	}
	g.runRound(ctx)
}

// Run runs a round whenever one is needed, until ctx ends. It always returns nil: a failure is reported, and the next
// round tries again.
func (g *Guard) Run(ctx context.Context) error {
	for poll := tick.Next(g.pollPeriod()); ; {
		var waiting []chan<- round
		select {
		case <-ctx.Done():
			return nil
		case request := <-g.requests:
			// One round serves all the callers that asked before it began.
			for waiting = append(waiting, request); len(g.requests) > 0; {
				waiting = append(waiting, <-g.requests)
			}
		case now := <-poll:
			if poll = tick.Next(g.pollPeriod()); !g.isRoundNeeded(now) {
				continue
			}
		}
		g.runRound(ctx)
		for _, reply := range waiting {
			reply <- g.last
		}
	}
}

// awaitRound returns the outcome of a round that begins after the call. It fails only if ctx ends first.
func (g *Guard) awaitRound(ctx context.Context) (round, error) {
	reply := make(chan round, 1)
	for requests := g.requests; ; requests = nil {
		select {
		case requests <- reply:
		case r := <-reply:
			return r, nil
		case <-ctx.Done():
			return round{}, context.Cause(ctx)
		}
	}
}
