package gate

import (
	"cmp"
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
	// creationWait is how long a new pod stays gated while something that it depends on is missing: its AppGroup, the
	// NetworkTopology, or the pods of a workload that should be scheduled first. Manifests that are applied together
	// arrive in any order, so the missing object may be about to appear.
	creationWait = 3 * time.Second
	// cacheWait is how long a new leader waits for its informers to sync. If they have still not synced by then, the
	// leader ungates each pod that is older than Options.Timeout, and adds no node affinity.
	cacheWait = 10 * time.Second
	// maxBatch is the maximum number of pods of one AppGroup that one call of releaseDue ungates. Pods are patched one
	// after another, so a large AppGroup would otherwise delay the pods of all other AppGroups.
	maxBatch = 20
)

// plan chooses the pods to ungate now, and the node affinity for each. The given map has the [progress] of each
// AppGroup, which says whether its previously ungated pods are still waiting for the scheduler.
func (s *snapshot) plan(groups map[types.NamespacedName]progress) []release {
	held := map[types.NamespacedName][]*corev1.Pod{}
	for key, pods := range s.pods {
		for _, pod := range pods {
			if gated(pod) && pod.DeletionTimestamp == nil {
				held[key] = append(held[key], pod)
			}
		}
	}
	// AppGroups that need bandwidth from the same NetworkTopology take turns. Otherwise two of them could count on the
	// same unused bandwidth between two zones. While a pod of one such AppGroup is being ungated or scheduled, the
	// NetworkTopology is marked as contested, and the other AppGroups wait. An AppGroup never sets the mark while one of
	// its pods has long been without a node or could not be ungated (see [progress]), so that one stuck pod does not hold
	// up the other AppGroups.
	contested := map[*topology]bool{}
	for key, p := range groups {
		if p.scheduling && !p.stalled {
			contested[s.limitingTopology(key)] = true
		}
	}
	// The AppGroup with the fewest gated pods goes first, so that a single pod does not wait for another AppGroup's whole
	// rollout.
	keys := slices.SortedFunc(maps.Keys(held), func(a, b types.NamespacedName) int {
		return cmp.Or(len(held[a])-len(held[b]), cmp.Compare(a.String(), b.String()))
	})
	var releases []release
	for _, key := range keys {
		g, err := s.group(key)
		if s.loading || err != nil {
			releases = append(releases, s.planUnsteered(held[key], err)...)
			continue
		}
		t := s.limitingTopology(key)
		busy := groups[key].scheduling || t != nil && contested[t]
		planned := s.planGroup(key, g, busy)
		contested[t] = contested[t] || len(planned) > 0 && !groups[key].stalled
		releases = append(releases, planned...)
	}
	return releases
}

// planUnsteered chooses which of the given pods to ungate now without node affinity. It is for pods whose affinity
// cannot be computed, because the informers have not synced or because the pods have no valid AppGroup. In the second
// case, errGroup says what is wrong with the AppGroup.
func (s *snapshot) planUnsteered(pods []*corev1.Pod, errGroup error) (releases []release) {
	for _, pod := range pods {
		switch {
		case len(releases) == maxBatch:
			return releases
		case s.loading && s.overdue(pod) && s.now.Sub(s.started) >= min(cacheWait, s.Timeout):
			const cause = "the controller could not read the cluster in time; its log says why"
			releases = append(releases, unsteered(pod, reasonTimeout, cause))
		case !s.loading && !s.isNew(pod):
			releases = append(releases, unsteered(pod, reasonNoGroup, errGroup.Error()))
		}
	}
	return releases
}

// planGroup chooses which pods of a valid AppGroup to ungate now. It picks the next pod in [steer.Queue], the pods that
// are older than Options.Timeout, and the pods whose workload the AppGroup does not list.
//
// If busy is true, the next pod in the queue stays gated. The caller sets busy while an earlier pod is waiting for the
// scheduler. That pod is either of this AppGroup, or of one that competes with it for bandwidth.
func (s *snapshot) planGroup(key types.NamespacedName, g *group, busy bool) (releases []release) {
	_, errTopology := s.topology(key.Namespace)
	firstMissing := firstWorkloadWithoutPods(g.graph, s.pods[key])
	decide := s.decider(key, g)
	for _, pod := range steer.Queue(g.graph, s.pods[key], v1alpha1.SchedulingGate) {
		workload, member := g.graph.WorkloadOf(pod)
		// If the pod has a second scheduling gate, the controller that owns that gate may still change the pod's node
		// affinity. So keep our gate until it is the only one, or until the pod's timeout has passed.
		onlyGate := len(pod.Spec.SchedulingGates) == 1
		awaitsCreation := s.isNew(pod) && (errTopology != nil || g.graph.Index(workload) >= firstMissing)
		switch {
		case len(releases) == maxBatch:
			return releases
		case !member:
			if !s.isNew(pod) {
				releases = append(releases, decide(pod))
			}
		case onlyGate && !busy && !awaitsCreation:
			releases, busy = append(releases, decide(pod)), true
		case s.overdue(pod):
			releases = append(releases, decide(pod).late(s.Timeout, onlyGate))
		case onlyGate:
			busy = true // later pods must not overtake this pod
		}
	}
	return releases
}

// firstWorkloadWithoutPods returns the lowest [appgroup.Graph.Index] of a workload that has no pod yet. If every
// workload has a pod, the result is one above the highest index. A new pod with a higher index than the result stays
// gated for up to creationWait, in case the missing pods are about to be created.
func firstWorkloadWithoutPods(graph *appgroup.Graph, pods []*corev1.Pod) int {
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

// decider returns a function that decides the node affinity for a pod of the AppGroup. The returned function needs a
// [steer.Cluster], and builds it on its first call. Building it in advance would often be wasted work, because most
// snapshots have no pod that is ready to be ungated.
func (s *snapshot) decider(key types.NamespacedName, g *group) func(*corev1.Pod) release {
	t, errTopology := s.topology(key.Namespace)
	request := steer.Request{Graph: g.graph, Pods: s.pods[key], Strict: g.strict}
	return func(pod *corev1.Pod) release {
		switch {
		case request.Cluster != nil:
		case errTopology != nil:
			request.Cluster = steer.NewCluster(s.nodes, nil)
		default:
			request.Cluster = steer.NewCluster(s.nodes, t.table)
			request.Others = s.usage(t, request.Cluster, g)
		}
		request.Pod, request.Volumes = pod, s.volumesOf(pod)
		r := steered(pod, g.graph, steer.Decide(request))
		if errTopology != nil && r.reason != reasonNoGroup {
			// Drop the required affinity. Without a NetworkTopology the costs between zones are unknown, so no node can be ruled
			// out for exceeding the AppGroup's maxNetworkCost.
			r.decision.Required = nil
			r.reason = reasonNoTopology
			r.message = "Released without bounds, to prefer the zones of its peers: " + errTopology.Error()
		}
		return r
	}
}

func (s *snapshot) overdue(pod *corev1.Pod) bool {
	return s.now.Sub(pod.CreationTimestamp.Time) >= s.Timeout
}

func (s *snapshot) isNew(pod *corev1.Pod) bool {
	return s.now.Sub(pod.CreationTimestamp.Time) < min(creationWait, s.Timeout)
}
