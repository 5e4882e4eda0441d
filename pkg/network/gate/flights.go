package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/pkg/network/steer"
)

// landingTime is how long the next pod waits for the scheduler to place the last.
const landingTime = 5 * time.Second

// flights follows pods from their release to their node. It is all that a Releaser
// remembers, and its loss costs at most another landingTime.
type flights struct {
	// released has the pods that the cache may still show with their gate.
	released map[types.UID]*corev1.Pod
	since    map[types.UID]time.Time
}

// traffic says of a group's pods in flight whether some are still worth waiting
// for, and whether some have been given up on.
type traffic struct {
	landing, stalled bool
}

// observe brings the world's pods up to date with what has been released, and
// returns each group's traffic.
func (f *flights) observe(w *world) map[types.NamespacedName]traffic {
	last := *f
	f.released, f.since = map[types.UID]*corev1.Pod{}, map[types.UID]time.Time{}
	result := map[types.NamespacedName]traffic{}
	for key, pods := range w.pods {
		for i, pod := range pods {
			if newer := last.released[pod.UID]; newer != nil && gated(pod) {
				pods[i], f.released[pod.UID] = newer, newer
			}
		}
		g, err := w.group(key)
		if err != nil {
			continue
		}
		var t traffic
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
