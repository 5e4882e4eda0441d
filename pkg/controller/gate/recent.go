package gate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/pkg/network/steer"
)

const (
	// landingTime is how long the next pod waits for the scheduler to place the last.
	landingTime = 5 * time.Second
	// The pause after a failed release doubles from the first to the second.
	minPause, maxPause = time.Second, 30 * time.Second
)

// flights follows pods from their release to their node. It is all that a Releaser
// remembers, and its loss costs at most another landingTime.
type flights struct {
	// released has the pods that the cache may still show with their gate.
	released map[types.UID]*corev1.Pod
	since    map[types.UID]time.Time
	// paused has the gated pods whose release has failed.
	paused map[types.UID]pause
}

type pause struct {
	start  time.Time
	length time.Duration
}

// fail takes a pod out of its queue for a while, so that those behind it can go.
func (f *flights) fail(pod *corev1.Pod, now time.Time) {
	f.paused[pod.UID] = pause{start: now, length: min(max(2*f.paused[pod.UID].length, minPause), maxPause)}
}

// traffic says of a group's pods in flight whether some are still worth waiting
// for, and whether some have been given up on or could not be released.
type traffic struct {
	landing, stalled bool
}

// observe brings the world's pods up to date with what has been released, hides
// those that are paused, and returns each group's traffic.
func (f *flights) observe(w *world) map[types.NamespacedName]traffic {
	last := *f
	*f = flights{released: map[types.UID]*corev1.Pod{}, since: map[types.UID]time.Time{}, paused: map[types.UID]pause{}}
	result := map[types.NamespacedName]traffic{}
	for key, pods := range w.pods {
		var t traffic
		for i, pod := range pods {
			if newer := last.released[pod.UID]; newer != nil && gated(pod) {
				pods[i], f.released[pod.UID] = newer, newer
			}
			if p, failed := last.paused[pod.UID]; failed && gated(pods[i]) {
				f.paused[pod.UID], t.stalled = p, true
			}
		}
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			p, failed := f.paused[pod.UID]
			return failed && w.now.Sub(p.start) < p.length
		})
		w.pods[key] = pods
		g, err := w.group(key)
		if err != nil {
			continue
		}
		for _, pod := range steer.InFlight(g.graph, pods) {
			since, known := last.since[pod.UID]
			if !known {
				since = w.now
			}
			f.since[pod.UID] = since
			late := w.now.Sub(since) >= landingTime
			t.landing, t.stalled = t.landing || !late, t.stalled || late
		}
		result[key] = t
	}
	return result
}
