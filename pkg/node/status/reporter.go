// Package report tells users about their claims. Every warning reaches the
// claim's status, an Event and a metric together. No method waits for the API
// server: status is written in the background, and tried until it succeeds.
package report

import (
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
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/metrics"
)

// firstWriteDelay keeps a new claim's status from competing with the prepares
// that come with it. A container that starts meanwhile has it written at once.
const firstWriteDelay = time.Second

// Pod identifies a pod.
type Pod struct{ UID, Namespace, Name string }

// Fence is what keeps others off the CPUs of a request.
type Fence struct {
	Kind v1alpha1.Fence
	// Obstacle says why a running container has no partition.
	Obstacle string
}

// Reporter reports on the claims of one node. It is safe for concurrent use, and
// ignores news of a claim that it does not track.
type Reporter struct {
	nodeName string
	client   kubernetes.Interface
	events   record.EventRecorder
	metrics  *metrics.Metrics
	queue    workqueue.TypedRateLimitingInterface[string]
	outdated chan struct{}

	mu     sync.Mutex
	claims map[string]claimState
	node   map[v1alpha1.Reason]string
}

// claimState is all that a claim's status is made from.
type claimState struct {
	record *ledger.Claim
	owner  Pod
	// fences go by request, and warnings are those since prepare, at most one for
	// each reason. Both are replaced, never changed.
	fences   map[string]Fence
	warnings []v1alpha1.Warning
	// reviewed says that the claim has been compared with its pod as that is now.
	reviewed bool
}

// New returns a reporter that writes status once [Reporter.Run] is called.
func New(nodeName string, client kubernetes.Interface, events record.EventRecorder, m *metrics.Metrics) *Reporter {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 15*time.Second)
	return &Reporter{
		nodeName: nodeName, client: client, events: events, metrics: m,
		queue:  workqueue.NewTypedRateLimitingQueue(backoff),
		claims: map[string]claimState{}, node: map[v1alpha1.Reason]string{}, outdated: make(chan struct{}, 1),
	}
}

// Track starts to keep a claim's status up to date.
func (r *Reporter) Track(record *ledger.Claim) { r.track(record, 0) }

func (r *Reporter) track(record *ledger.Claim, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.claims[record.UID]; state.record != record {
		state.record, state.reviewed = record, false
		r.claims[record.UID] = state
		r.queue.AddAfter(record.UID, delay)
	}
}

// Prepared tracks a claim that has just been placed, and announces the warnings
// of its placement to the pods that it is reserved for.
func (r *Reporter) Prepared(record *ledger.Claim, consumers []resourceapi.ResourceClaimConsumerReference) {
	r.track(record, firstWriteDelay)
	pods := podsOf(record.Namespace, consumers)
	for i := range record.Shares {
		for _, warning := range record.Shares[i].Warnings {
			r.announce(record.Claim, warning, pods...)
		}
	}
}

// Forget stops tracking a claim. The API server clears its status when it is
// deallocated.
func (r *Reporter) Forget(claimUID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.claims, claimUID)
}

// Outdated signals that a tracked claim was seen with another allocation than
// the one in its record.
func (r *Reporter) Outdated() <-chan struct{} { return r.outdated }

// SetOwner records the pod that a claim serves.
func (r *Reporter) SetOwner(claimUID string, owner Pod) {
	r.update(claimUID, func(s *claimState) bool {
		changed := s.owner != owner
		s.owner = owner
		return changed
	})
}

// SetFence records the fence of a request, and announces a new obstacle.
func (r *Reporter) SetFence(claimUID, request string, fence Fence) {
	r.update(claimUID, func(s *claimState) bool {
		if s.fences[request] == fence {
			return false
		}
		fences := map[string]Fence{}
		maps.Copy(fences, s.fences)
		fences[request], s.fences = fence, fences
		if fence.Obstacle != "" {
			message := "request " + request + ": processes outside pods can run on its CPUs, because " + fence.Obstacle
			r.announce(s.record.Claim, v1alpha1.Warning{Reason: v1alpha1.ReasonWeakFence, Message: message}, s.owner)
		}
		return true
	})
}

// Set reports a lasting condition, which is announced only when its message is
// new. An empty message says that it is over.
func (r *Reporter) Set(claimUID string, reason v1alpha1.Reason, message string) {
	r.update(claimUID, func(s *claimState) bool {
		return r.setWarning(s, v1alpha1.Warning{Reason: reason, Message: message}, s.owner)
	})
}

// Warn reports something that has just happened. The status keeps the latest
// message for each reason.
func (r *Reporter) Warn(claimUID string, reason v1alpha1.Reason, message string) {
	r.update(claimUID, func(s *claimState) bool {
		warning := v1alpha1.Warning{Reason: reason, Message: message}
		changed := r.setWarning(s, warning, s.owner)
		if !changed {
			r.announce(s.record.Claim, warning, s.owner)
		}
		return changed
	})
}

// Refused announces that a pod was denied a claim.
func (r *Reporter) Refused(claim grant.Claim, pod Pod, why error) {
	r.announce(claim, v1alpha1.Warning{Reason: v1alpha1.ReasonClaimInUse, Message: "pod " + pod.Name + " must wait: " + why.Error()}, pod)
}

// setWarning puts a warning in the place of the one with its reason, announces it
// if it is new, and reports whether the state has changed.
func (r *Reporter) setWarning(s *claimState, warning v1alpha1.Warning, pod Pod) bool {
	if slices.Contains(s.warnings, warning) {
		return false
	}
	before := len(s.warnings)
	s.warnings = slices.DeleteFunc(slices.Clone(s.warnings), func(w v1alpha1.Warning) bool { return w.Reason == warning.Reason })
	if warning.Message == "" {
		return len(s.warnings) < before
	}
	s.warnings = append(s.warnings, warning)
	r.announce(s.record.Claim, warning, pod)
	return true
}

// update has the claim's status written again if change reports a change.
func (r *Reporter) update(claimUID string, change func(*claimState) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, tracked := r.claims[claimUID]
	if !tracked || !change(&state) {
		return
	}
	r.claims[claimUID] = state
	r.queue.Add(claimUID)
}

// announce sends the Event to the pods as well, because that is where users look.
func (r *Reporter) announce(claim grant.Claim, warning v1alpha1.Warning, pods ...Pod) {
	r.metrics.Warnings.WithLabelValues(string(warning.Reason)).Inc()
	r.events.Event(&corev1.ObjectReference{
		APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceClaim",
		Namespace: claim.Namespace, Name: claim.Name, UID: types.UID(claim.UID),
	}, corev1.EventTypeWarning, string(warning.Reason), warning.Message)
	for _, pod := range pods {
		if pod.Name != "" {
			r.events.Event(&corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: claim.Namespace, Name: pod.Name, UID: types.UID(pod.UID)},
				corev1.EventTypeWarning, string(warning.Reason), warning.Message)
		}
	}
}
