package status

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// firstWriteDelay postpones the first status write of a newly prepared claim, so that the write does not compete
// with other prepares when many pods start together. Any change to the claim's status, such as the start of its first
// container, ends the delay.
const firstWriteDelay = time.Second

// A failed status write is tried again after a delay that doubles from firstRetry to maxRetry.
const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 2 * time.Minute
)

// Pod identifies a pod.
type Pod struct{ UID, Namespace, Name string }

// Fence says what keeps other processes off the exclusive CPUs of one request of a claim.
type Fence struct {
	Kind v1alpha1.Fence
	// Obstacle says why the CPUs are not a cpuset partition although a container runs on them. It is empty if they
	// are a partition, or if no container runs on them.
	Obstacle string
	// Displaced is true if the obstacle is that a container does not have the CPUs, which has a warning of its own.
	Displaced bool
}

// Effective has the lists of CPUs and NUMA nodes that the kernel reports for the running containers of one request.
type Effective struct{ CPUs, Mems string }

// Reporter publishes the status and the warnings of one node's claims. It is safe for concurrent use. Methods that
// take a claim's UID do nothing unless [Reporter.Track] or [Reporter.TrackPrepared] has been called for that claim.
type Reporter struct {
	// Misaligned, if it is set before [Reporter.Run], is called whenever a claim is compared with its pod. It returns the
	// message of the claim's DeviceNotAligned warning, or "" if there is none. After an error, the message may be
	// incomplete.
	Misaligned func(ctx context.Context, pod *corev1.Pod, claim *resourceapi.ResourceClaim) (string, error)

	nodeName string
	client   kubernetes.Interface
	events   record.EventRecorder
	metrics  *metrics.Metrics
	// queue holds the UIDs of the claims whose status may be out of date.
	queue       workqueue.TypedRateLimitingInterface[string]
	reallocated chan struct{}

	mu           sync.Mutex
	claims       map[string]*claimState // by claim UID
	nodeWarnings map[v1alpha1.Reason]string
}

// claimState holds the facts from which the status of one claim is built.
type claimState struct {
	record *placement.Record
	// owner is the pod that the claim serves. It is zero until a container has started with the claim.
	owner Pod
	// consumers are the pods for which the claim was prepared. They are not known after a restart.
	consumers []Pod
	fences    map[string]Fence     // by request name
	effective map[string]Effective // by request name
	// warnings holds the warnings that arose after the claim was prepared, at most one for each reason. Warnings
	// about the placement itself are in the record.
	warnings []v1alpha1.Warning
	// notApplied says, by the name of a field of the claim's tuning, why that field is not in force.
	notApplied map[string]string
	// podSpecDue is true while the claim has yet to be compared with the current spec of its pod.
	podSpecDue bool
	// compared is the pod whose spec was last read for that comparison.
	compared Pod
	// deviceRetries counts the failed attempts in a row to find the pod's other devices.
	deviceRetries int
	// reallocated is true while [Reporter.TakeReallocated] has yet to return the claim.
	reallocated bool
}

// New returns a Reporter for the named node. It sends Events from the start, but writes the status of claims only
// while [Reporter.Run] is running.
func New(nodeName string, client kubernetes.Interface, events record.EventRecorder, m *metrics.Metrics) *Reporter {
	return &Reporter{
		nodeName: nodeName, client: client, events: events, metrics: m,
		queue: backoff.Queue(firstRetry, maxRetry), reallocated: make(chan struct{}, 1),
		claims: map[string]*claimState{}, nodeWarnings: map[v1alpha1.Reason]string{},
	}
}

// Track keeps the status of the record's claim up to date from now on. If the claim is tracked already, the record
// replaces the previous record, and the claim keeps its owner, fences and warnings.
func (r *Reporter) Track(record *placement.Record) { r.track(record, 0) }

// TrackPrepared is [Reporter.Track] for a claim that has just been placed. It also sends the warnings in the record as
// Events, to the claim and to the pods among the given consumers. Those consumers are the claim's status.reservedFor.
func (r *Reporter) TrackPrepared(record *placement.Record, consumers []resourceapi.ResourceClaimConsumerReference) {
	r.track(record, firstWriteDelay)
	pods := PodsOf(record.Namespace, consumers)
	r.update(record.UID, func(s *claimState) bool { s.consumers = pods; return false })
	for i := range record.Shares {
		for _, warning := range record.Shares[i].Warnings {
			r.emit(record.ClaimRef, warning, pods...)
		}
	}
}

func (r *Reporter) track(record *placement.Record, writeDelay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims[record.UID] == nil {
		r.claims[record.UID] = &claimState{
			fences: map[string]Fence{}, effective: map[string]Effective{}, notApplied: map[string]string{},
		}
	}
	if state := r.claims[record.UID]; state.record != record {
		state.record, state.podSpecDue = record, true
		r.queue.AddAfter(record.UID, writeDelay)
	}
}

// Forget stops tracking a claim. It leaves the status that has been written, because the API server removes that
// status when the claim is deallocated.
func (r *Reporter) Forget(claimUID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.claims, claimUID)
}

// Reallocated returns a channel that receives a value when the API server shows a tracked claim with a different
// allocation from the one in its record. The Reporter writes no status for such a claim. Signals that have not been
// received yet are merged into one.
func (r *Reporter) Reallocated() <-chan struct{} { return r.reallocated }

// TakeReallocated returns the UIDs of the claims for which [Reporter.Reallocated] has signalled since the last call.
func (r *Reporter) TakeReallocated() (uids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for uid, state := range r.claims {
		if state.reallocated {
			uids, state.reallocated = append(uids, uid), false
		}
	}
	return uids
}

// SetOwner sets the pod that a claim serves. The claim's status names that pod, and later warnings about the claim
// are sent to it as Events. If the claim was last compared with the spec of another pod, it is compared again.
func (r *Reporter) SetOwner(claimUID string, owner Pod) {
	r.update(claimUID, func(s *claimState) bool {
		changed := s.owner != owner
		s.owner = owner
		s.podSpecDue = s.podSpecDue || changed && owner != s.compared
		return changed
	})
}

// SetFence sets the fence that the claim's status shows for a request. If the fence has changed, and its Obstacle field
// gives a reason why the CPUs are not a cpuset partition, SetFence also sends a WeakFence Event.
func (r *Reporter) SetFence(claimUID, request string, fence Fence) {
	r.update(claimUID, func(s *claimState) bool {
		changed := s.fences[request] != fence
		s.fences[request] = fence
		if changed && fence.Obstacle != "" && !fence.Displaced {
			message := "request " + request + ": processes outside pods can run on its CPUs, because " + fence.Obstacle
			r.emit(s.record.ClaimRef, v1alpha1.Warning{Reason: v1alpha1.ReasonWeakFence, Message: message}, s.owner)
		}
		return changed
	})
}

// SetEffective sets what the claim's status shows as read back from the kernel for a request.
func (r *Reporter) SetEffective(claimUID, request string, effective Effective) {
	r.update(claimUID, func(s *claimState) bool {
		changed := s.effective[request] != effective
		s.effective[request] = effective
		return changed
	})
}

// SetRefusal is [Reporter.SetWarning] for StartRefused. The Event goes to the given pod, because a pod whose container
// is refused may not have become the claim's owner.
func (r *Reporter) SetRefusal(claimUID string, pod Pod, message string) {
	r.update(claimUID, func(s *claimState) bool {
		return r.putAndEmit(s, v1alpha1.Warning{Reason: v1alpha1.ReasonStartRefused, Message: message}, pod)
	})
}

// SetWarning sets the claim's warning for a reason, or removes that warning if message is empty. It is meant for a
// problem that lasts: repeating a call changes nothing, and only a new message sends an Event. It reports whether the
// claim's warnings have changed.
func (r *Reporter) SetWarning(claimUID string, reason v1alpha1.Reason, message string) (changed bool) {
	r.update(claimUID, func(s *claimState) bool {
		changed = r.putAndEmit(s, v1alpha1.Warning{Reason: reason, Message: message}, s.owner)
		return changed
	})
	return changed
}

// EmitWarning reports an incident that has just happened to a claim. Unlike [Reporter.SetWarning], every call sends an
// Event, even if it repeats a message. The claim's status keeps the latest message for each reason.
func (r *Reporter) EmitWarning(claimUID string, reason v1alpha1.Reason, message string) {
	r.update(claimUID, func(s *claimState) bool {
		warning := v1alpha1.Warning{Reason: reason, Message: message}
		r.emit(s.record.ClaimRef, warning, s.owner)
		return s.putWarning(warning)
	})
}

// EmitClaimInUse sends a ClaimInUse Event to a claim, and to a pod that must wait because another pod owns the claim.
// The claim's status does not change, and the claim need not be tracked.
func (r *Reporter) EmitClaimInUse(claim grant.ClaimRef, pod Pod, why error) {
	message := "pod " + pod.Name + " must wait: " + why.Error()
	r.emit(claim, v1alpha1.Warning{Reason: v1alpha1.ReasonClaimInUse, Message: message}, pod)
}

// EmitUnaccounted sends an Unaccounted Event to a claim, and to a pod that is refused for the reason that
// [CheckAccounted] has given. The claim's status does not change, and the claim need not be tracked.
func (r *Reporter) EmitUnaccounted(claim grant.ClaimRef, pod Pod, why error) {
	r.emit(claim, v1alpha1.Warning{Reason: v1alpha1.ReasonUnaccounted, Message: why.Error()}, pod)
}

// putAndEmit stores a claim's warning as [claimState.putWarning] does, and reports whether anything changed. It also
// sends a new warning as an Event, to the claim and the pods. The caller must hold r.mu.
func (r *Reporter) putAndEmit(s *claimState, warning v1alpha1.Warning, pods ...Pod) bool {
	changed := s.putWarning(warning)
	if changed && warning.Message != "" {
		r.emit(s.record.ClaimRef, warning, pods...)
	}
	return changed
}

// putWarning replaces the claim's warning that has the same reason, or removes it if the new message is empty. It
// reports whether the claim's warnings have changed.
func (s *claimState) putWarning(warning v1alpha1.Warning) bool {
	if slices.Contains(s.warnings, warning) {
		return false
	}
	before := len(s.warnings)
	s.warnings = slices.DeleteFunc(s.warnings, func(w v1alpha1.Warning) bool { return w.Reason == warning.Reason })
	if warning.Message == "" {
		return len(s.warnings) < before
	}
	s.warnings = append(s.warnings, warning)
	return true
}

// update calls the given function on the state of a claim, with r.mu held, and queues a status write if the function
// returns true. It does nothing if the claim is not tracked.
func (r *Reporter) update(claimUID string, change func(*claimState) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.claims[claimUID]; state != nil && change(state) {
		r.queue.Add(claimUID)
	}
}

// snapshot returns a copy of a claim's state that can be read without the lock, or nil if the claim is not tracked.
func (r *Reporter) snapshot(claimUID string) *claimState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims[claimUID] == nil {
		return nil
	}
	state := *r.claims[claimUID]
	state.fences, state.effective = maps.Clone(state.fences), maps.Clone(state.effective)
	state.warnings, state.notApplied = slices.Clone(state.warnings), maps.Clone(state.notApplied)
	return &state
}

// emit counts a warning in the metrics, and sends it as an Event to the claim. The pods get the same Event, because
// users look at a pod's Events first. A zero Pod, such as an owner that is not known yet, is skipped.
func (r *Reporter) emit(claim grant.ClaimRef, warning v1alpha1.Warning, pods ...Pod) {
	r.metrics.Warnings.WithLabelValues(string(warning.Reason)).Inc()
	send := func(apiVersion, kind, name, uid string) {
		r.events.Event(&corev1.ObjectReference{
			APIVersion: apiVersion, Kind: kind, Namespace: claim.Namespace, Name: name, UID: types.UID(uid),
		}, corev1.EventTypeWarning, string(warning.Reason), warning.Message)
	}
	send(resourceapi.SchemeGroupVersion.String(), "ResourceClaim", claim.Name, claim.UID)
	for _, pod := range pods {
		if pod.Name != "" {
			send("v1", "Pod", pod.Name, pod.UID)
		}
	}
}
