// Package reconciler keeps every pod's cgroups at their desired values. It reads the real
// cgroups, and needs neither the API server nor the container runtime.
//
// A sync sets the cgroups of one pod, and a pass syncs all pods. A pass runs whenever the node's
// state changes, which moves ordinary pods as claims come and go. It also runs in each period in
// which a file that the last pass compared has changed. A pod with grants is also synced as soon as
// inotify reports a write to its cgroups.
//
// Drift is a cgroup file that has lost its value although the desired value is the same as at
// the last sync. The kubelet causes drift in a resize, and systemd in a daemon-reload. The
// reconciler repairs drift, reports it on the pod's claims, and gives systemd the values.
//
// Each sync also reads back what the kernel really gives the pod's holders, and each pass collects the hook's refusals.
// Both go into the status of the claims.
package reconciler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// stuckAfter sets the liveness limit: the reconciler counts as unhealthy once it has made no progress for its Period
// plus stuckAfter.
const stuckAfter = 2 * time.Minute

const (
	// After a pass, the next one waits restFactor times as long as the pass took. When many claims are prepared in a
	// burst, one pass then covers several of them, and the reconciler does not keep a CPU busy.
	restFactor = 4
	// maxRest is the longest that a requested pass has to wait after the last pass has ended.
	maxRest = time.Second
)

var errNoRoster = errors.New("the run directory was emptied; restarting to rebuild it from the running containers")

// Options holds the settings of a [Reconciler], and the parts of the daemon that it uses. All parts are required.
type Options struct {
	// Period is the time between two looks at the cgroups when nothing else causes a pass.
	Period time.Duration
	// PodCPUsetsInSystemd makes the reconciler tell systemd the cpuset of every pod.
	PodCPUsetsInSystemd bool

	State    *state.Store
	Host     pinning.Host
	Systemd  Systemd
	Reporter *status.Reporter
	Metrics  *metrics.Metrics
}

// Reconciler keeps the pods' cgroups at their desired values while [Reconciler.Run] runs. Its
// other methods may be called from any goroutine, also before Run.
type Reconciler struct {
	Options

	passRequests chan struct{}
	syncRequests chan cgroup.Pod
	// lastProgress is when the reconciler last began a period, or finished a pass or a pod. The liveness probe checks it.
	lastProgress atomic.Pointer[time.Time]

	// guardedSince is when the NRI plugin connected, or nil while it is not connected.
	guardedSince atomic.Pointer[time.Time]

	// passed is the last complete pass. It is never nil.
	passed atomic.Pointer[pass]

	// Only Run's goroutine uses the fields below.
	watcher watcher
	calm    calm
	// pods has what is remembered of each pod, by UID.
	pods map[string]*podState
	// unconfined has, by UID, the error of each ordinary pod whose last sync failed. Such a
	// pod may be running on held CPUs, or using promised memory.
	unconfined map[string]error
	// refused has the UIDs of the claims that had a refusal in the roster at the last pass.
	refused []string
	// systemdFailed is when a call to systemd last failed.
	systemdFailed time.Time
}

// pass is a complete pass over all pods.
type pass struct {
	began time.Time
	// superseded is closed when a later pass is complete.
	superseded chan struct{}
}

// New returns a reconciler that does nothing until [Reconciler.Run] is called.
func New(opts Options) *Reconciler {
	r := &Reconciler{
		Options: opts, passRequests: make(chan struct{}, 1), syncRequests: make(chan cgroup.Pod, 64),
		pods: map[string]*podState{}, unconfined: map[string]error{},
	}
	r.passed.Store(&pass{superseded: make(chan struct{})})
	r.lastProgress.Store(new(time.Now()))
	return r
}

// RequestPass asks for a pass over all pods, and does not wait for the pass.
func (r *Reconciler) RequestPass() {
	select {
	case r.passRequests <- struct{}{}:
	default:
	}
}

// LastPass returns when the last complete pass began, or the zero time.
func (r *Reconciler) LastPass() time.Time { return r.passed.Load().began }

// AwaitPass returns once a pass that began no earlier than the given time is complete. The kernel has then migrated the
// pages of the pods that lost NUMA nodes in that pass. AwaitPass fails only if ctx ends first.
func (r *Reconciler) AwaitPass(ctx context.Context, since time.Time) error {
	for last := r.passed.Load(); last.began.Before(since); last = r.passed.Load() {
		r.RequestPass()
		select {
		case <-last.superseded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// RequestSync asks for a sync of one pod, and does not wait for the sync. If too many requests
// are queued, it asks for a pass instead.
func (r *Reconciler) RequestSync(pod cgroup.Pod) {
	select {
	case r.syncRequests <- pod:
	default:
		r.RequestPass()
	}
}

// SetGuarded says whether the NRI plugin is connected, and so confines every pod before its containers run.
func (r *Reconciler) SetGuarded(connected bool) {
	var since *time.Time
	if connected {
		since = new(time.Now())
	}
	r.guardedSince.Store(since)
}

// isGuarded reports whether the NRI plugin has seen the start of every container that no pass has seen yet.
func (r *Reconciler) isGuarded() bool {
	since := r.guardedSince.Load()
	return since != nil && since.Before(r.LastPass())
}

// Healthy returns an error if the reconciler has made no progress for much longer than its period.
func (r *Reconciler) Healthy() error {
	if since := time.Since(*r.lastProgress.Load()); since > r.Period+stuckAfter {
		return fmt.Errorf("the last pod's cgroups were checked %s ago", since.Round(time.Second))
	}
	return nil
}

// Run reconciles the pods' cgroups until ctx ends, and then returns nil. It fails only if the roster's directory is
// removed. The daemon must then restart, which rebuilds the roster.
func (r *Reconciler) Run(ctx context.Context) error {
	r.watcher = startWatcher(ctx, r.Host, r.RequestSync, r.RequestPass)
	due, changed := tick.Next(r.Period), r.State.Watch()
	r.RequestPass()
	// The reconciler rests after each pass. During the rest, passRequests is nil, so no new pass can start. The "rested"
	// timer ends the rest.
	passRequests, rested := r.passRequests, (<-chan time.Time)(nil)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			r.calm.end()
			r.RequestPass()
		case now := <-due:
			due = tick.Next(r.Period)
			if r.lastProgress.Store(&now); r.isPassDue(now) {
				r.RequestPass()
			}
		case pod := <-r.syncRequests:
			if last := r.pods[pod.UID]; last == nil || !last.failed {
				r.syncPod(ctx, pod)
			}
		case <-rested:
			passRequests = r.passRequests
		case <-passRequests:
			start := time.Now()
			if err := r.pass(ctx); errors.Is(err, errNoRoster) {
				return err
			} else if err != nil && ctx.Err() == nil {
				r.calm.end()
				r.Metrics.ReconcileErrors.Inc()
				klog.FromContext(ctx).Error(err, "Failed to check the pods' cgroups")
			}
			r.lastProgress.Store(new(time.Now()))
			passRequests, rested = nil, time.After(min(restFactor*time.Since(start), maxRest))
		}
	}
}

// pass syncs every pod, and cleans up after the pods that have ended. The errors of single pods
// are logged and reported by syncPod, and not returned.
func (r *Reconciler) pass(ctx context.Context) error {
	began := time.Now()
	// List the roster's pods before the cgroups. With this order, a pod that is in the roster but has no cgroup has
	// certainly ended. With the opposite order, such a pod might have started between the two listings.
	uids, err := r.Host.Roster.PodUIDs()
	if errors.Is(err, fs.ErrNotExist) {
		return errNoRoster
	}
	if err != nil {
		return err
	}
	if err := r.State.Repair(); err != nil {
		return err
	}
	pods, err := r.Host.Cgroups.Pods()
	if err != nil {
		return err
	}
	node := r.State.NodeState()
	withGrants, present := sets.New(uids...), sets.New[string]()
	// Sync the pods with grants first, so that reportIntrusion already knows the held CPUs when it finds an ordinary pod
	// on those CPUs.
	for _, first := range []bool{true, false} {
		for _, pod := range pods {
			if withGrants.Has(pod.UID) == first {
				present.Insert(pod.UID)
				r.Host.Migrate(node, pod)
				r.syncPod(ctx, pod)
				r.lastProgress.Store(new(time.Now()))
			}
		}
	}
	for uid, last := range r.pods {
		if !present.Has(uid) {
			r.watcher.unwatch(last.watched, nil)
			delete(r.pods, uid)
			delete(r.unconfined, uid)
		}
	}
	close(r.passed.Swap(&pass{began: began, superseded: make(chan struct{})}).superseded)
	err = errors.Join(r.reportRefusals(), r.protectAbovePods(ctx),
		r.Host.Tidy(ctx, withGrants.Difference(present).UnsortedList()...))
	r.calm.paths = r.outerTelltales()
	return err
}
