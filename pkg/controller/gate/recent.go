package gate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/pkg/network/steer"
)

const (
	// schedulingWait is the longest that an AppGroup's next pod stays gated while the scheduler looks for a node for the
	// pod that was ungated before it.
	schedulingWait = 5 * time.Second
	// minBackoff is the delay after the first failure to ungate a pod. The delay doubles with each further failure.
	minBackoff = time.Second
	// maxBackoff is the longest delay between two attempts to ungate a pod.
	maxBackoff = 30 * time.Second
)

// recentReleases remembers the pods that the controller has ungated or tried to ungate, until they are scheduled. The
// maps are keyed by the pod's UID.
//
// This is the only input to the choice of pods that does not come from the API server, so a new leader starts without
// it. The new leader then counts each unscheduled pod's wait from zero, which delays the next pod of that AppGroup by
// at most one more schedulingWait.
type recentReleases struct {
	// released has the API server's copy of each pod that was just ungated, for as long as the informer's cache still
	// shows the pod as gated.
	released map[types.UID]*corev1.Pod
	// unscheduledSince is when each ungated pod was first seen waiting for the scheduler to give it a node.
	unscheduledSince map[types.UID]time.Time
	// failed has the pods that the last attempt failed to ungate, and when to try each again.
	failed map[types.UID]backoff
}

type backoff struct {
	until time.Time
	delay time.Duration
}

// fail notes that a pod could not be ungated, and doubles the delay before the next attempt. During the delay the pod
// is skipped, so that the later pods of its AppGroup can be ungated.
func (r *recentReleases) fail(pod *corev1.Pod, now time.Time) {
	delay := min(max(2*r.failed[pod.UID].delay, minBackoff), maxBackoff)
	r.failed[pod.UID] = backoff{until: now.Add(delay), delay: delay}
}

// progress says whether an AppGroup's recently ungated pods are getting nodes.
type progress struct {
	// scheduling means that an ungated pod is waiting for a node, and has waited for less than schedulingWait.
	scheduling bool
	// stalled means that an ungated pod has waited for a node for schedulingWait or longer, or that a pod could not be
	// ungated.
	stalled bool
}

// observe checks on the recently ungated pods, and stops tracking those that have been scheduled or deleted. It returns
// the [progress] of each valid AppGroup, which says whether the AppGroup has pods that are waiting for the scheduler or
// are stuck.
//
// It also changes the snapshot in two ways. The informer's cache can lag, and still show a gate that the controller has
// just lifted, so observe replaces such a pod with the API server's newer copy. And if the controller has failed to
// ungate a pod, observe removes that pod from the snapshot until the next attempt is due.
func (r *recentReleases) observe(s *snapshot) map[types.NamespacedName]progress {
	last := *r
	*r = recentReleases{map[types.UID]*corev1.Pod{}, map[types.UID]time.Time{}, map[types.UID]backoff{}}
	result := map[types.NamespacedName]progress{}
	for key, pods := range s.pods {
		var p progress
		for i, pod := range pods {
			if newer := last.released[pod.UID]; newer != nil && gated(pod) {
				pods[i], r.released[pod.UID] = newer, newer
			}
			if b, failed := last.failed[pod.UID]; failed && gated(pods[i]) {
				r.failed[pod.UID], p.stalled = b, true
			}
		}
		s.pods[key] = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return s.now.Before(r.failed[pod.UID].until) })
		g, err := s.group(key)
		if err != nil {
			continue
		}
		for _, pod := range steer.AwaitingScheduler(g.graph, s.pods[key]) {
			r.unscheduledSince[pod.UID] = cmp.Or(last.unscheduledSince[pod.UID], s.now)
			late := s.now.Sub(r.unscheduledSince[pod.UID]) >= schedulingWait
			p.scheduling, p.stalled = p.scheduling || !late, p.stalled || late
		}
		result[key] = p
	}
	return result
}
