package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/steer"
)

const (
	// arrivalTime is how long a new pod waits for its group, the topology, and the
	// pods that go before it. Manifests that are applied together arrive in any order.
	arrivalTime = 3 * time.Second
	// loadingTime is how long even an overdue pod waits for a new leader's caches.
	loadingTime = 10 * time.Second
	// maxBatch is the most pods of one group that a pass releases, since all other
	// groups wait for the pass to end.
	maxBatch = 20
)

// plan returns the pods to release now.
func (w *world) plan(traffic map[types.NamespacedName]traffic) []release {
	held := map[types.NamespacedName][]*corev1.Pod{}
	for key, pods := range w.pods {
		for _, pod := range pods {
			if gated(pod) && pod.DeletionTimestamp == nil {
				held[key] = append(held[key], pod)
			}
		}
	}
	// Groups that share limited links take turns, or both could take the last of a
	// link. A group whose pods get nowhere does not hold up the others.
	contested := map[*topology]bool{}
	for key, t := range traffic {
		if t.landing && !t.stalled {
			contested[w.meter(key)] = true
		}
	}
	// The shortest queue goes first, so that one pod does not wait for a rollout.
	keys := slices.SortedFunc(maps.Keys(held), func(a, b types.NamespacedName) int {
		return cmp.Or(len(held[a])-len(held[b]), cmp.Compare(a.String(), b.String()))
	})
	var releases []release
	for _, key := range keys {
		g, err := w.group(key)
		if w.loading || err != nil {
			releases = append(releases, w.planUnsteered(held[key], err)...)
			continue
		}
		meter := w.meter(key)
		planned := w.planGroup(key, g, traffic[key].landing || meter != nil && contested[meter])
		contested[meter] = contested[meter] || len(planned) > 0 && !traffic[key].stalled
		releases = append(releases, planned...)
	}
	return releases
}

func (w *world) planUnsteered(pods []*corev1.Pod, errGroup error) (releases []release) {
	for _, pod := range pods {
		switch {
		case len(releases) == maxBatch:
			return releases
		case w.loading && w.overdue(pod) && w.now.Sub(w.started) >= min(loadingTime, w.Timeout):
			releases = append(releases, unsteered(pod, reasonTimeout, "the controller could not read the cluster in time; its log says why"))
		case !w.loading && !w.young(pod):
			releases = append(releases, unsteered(pod, reasonNoGroup, errGroup.Error()))
		}
	}
	return releases
}

// planGroup releases the pod whose turn it is, unless the group is busy, and all
// that have no turn to wait for or have waited too long.
func (w *world) planGroup(key types.NamespacedName, g *group, busy bool) (releases []release) {
	_, errTopology := w.topology(key.Namespace)
	ready := firstAbsent(g.graph, w.pods[key])
	decide := w.decider(key, g)
	for _, pod := range steer.Queue(g.graph, w.pods[key], v1alpha1.SchedulingGate) {
		workload, member := g.graph.WorkloadOf(pod)
		// Whoever holds another gate may yet narrow the pod's nodes, so ours goes last.
		alone := len(pod.Spec.SchedulingGates) == 1
		switch {
		case len(releases) == maxBatch:
			return releases
		case !member:
			if !w.young(pod) {
				releases = append(releases, decide(pod))
			}
		case alone && !busy && (!w.young(pod) || errTopology == nil && g.graph.Index(workload) < ready):
			releases, busy = append(releases, decide(pod)), true
		case w.overdue(pod):
			releases = append(releases, decide(pod).late(w.Timeout, alone))
		case alone:
			busy = true
		}
	}
	return releases
}

// firstAbsent returns the first turn whose workload has no pod, or else one more
// than the last.
func firstAbsent(graph *appgroup.Graph, pods []*corev1.Pod) int {
	present := map[int]bool{}
	for _, pod := range pods {
		workload, _ := graph.WorkloadOf(pod)
		present[graph.Index(workload)] = true
	}
	turn := 1
	for present[turn] {
		turn++
	}
	return turn
}

// decider returns a function that steers the pods of a group. It indexes the
// cluster on its first call, because most passes release nothing.
func (w *world) decider(key types.NamespacedName, g *group) func(*corev1.Pod) release {
	t, errTopology := w.topology(key.Namespace)
	request := steer.Request{Graph: g.graph, Pods: w.pods[key], Strict: g.strict}
	return func(pod *corev1.Pod) release {
		switch {
		case request.Cluster != nil:
		case errTopology != nil:
			request.Cluster = steer.NewCluster(w.nodes, nil)
		default:
			request.Cluster = steer.NewCluster(w.nodes, t.table)
			request.Others = w.usage(t, request.Cluster, g)
		}
		request.Pod, request.Volumes = pod, w.volumesOf(pod)
		r := steered(pod, g.graph, steer.Decide(request))
		if errTopology != nil && r.reason != reasonNoGroup {
			// Bounds mean nothing against costs that are all unknown.
			r.decision.Required = nil
			r.reason, r.message = reasonNoTopology, fmt.Sprintf("Released without bounds, to prefer the zones of its peers: %v", errTopology)
		}
		return r
	}
}

func (w *world) overdue(pod *corev1.Pod) bool {
	return w.now.Sub(pod.CreationTimestamp.Time) >= w.Timeout
}

func (w *world) young(pod *corev1.Pod) bool {
	return w.now.Sub(pod.CreationTimestamp.Time) < min(arrivalTime, w.Timeout)
}
