package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
	"github.com/dranuma/dranuma/test/testbed/boutique"
)

var noon = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func raw(t *testing.T, object metav1.Object) *unstructured.Unstructured {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: content}
}

// podOf makes a gated pod from a text of the form "namespace/workload", followed by any of
// these words: new, overdue, queued (has a second gate), released (has no gate and no node),
// placed (runs in the west), far (runs in the east) and stateful (mounts the
// PersistentVolumeClaim "data").
func podOf(text string) *corev1.Pod {
	words := strings.Fields(text)
	namespace, workload, _ := strings.Cut(words[0], "/")
	pod := boutique.Service{Selector: workload}.Pod(namespace, workload)
	pod.UID, pod.Spec.SchedulingGates = types.UID(words[0]), []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	age := 10 * time.Second
	for _, word := range words[1:] {
		switch word {
		case "new":
			age = 0
		case "overdue":
			age = time.Minute
		case "queued":
			pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: "example.com/quota"})
		case "released":
			pod.Spec.SchedulingGates = nil
		case "placed":
			pod.Spec.SchedulingGates, pod.Spec.NodeName = nil, "west-1-node-0"
		case "stateful":
			pod.Spec.Volumes = []corev1.Volume{{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
		case "far":
			pod.Spec.SchedulingGates, pod.Spec.NodeName = nil, "east-1-node-0"
		}
	}
	pod.CreationTimestamp = metav1.NewTime(noon.Add(-age))
	return trimPod(pod)
}

// snapshotOf returns a snapshot with the given pods, and the boutique's AppGroup in the
// namespaces a and b. Both groups use one NetworkTopology.
func snapshotOf(t *testing.T, pods ...string) *snapshot {
	t.Helper()
	s := &snapshot{
		Timeout: time.Minute, TopologyNamespace: "default", now: noon, nodes: boutique.Nodes(1),
		pods: map[types.NamespacedName][]*corev1.Pod{}, groups: map[types.NamespacedName]*group{},
		topologies: map[string]*topology{"default": newTopology(raw(t, boutique.NetworkTopology("default")), diktyo.DefaultWeights)},
	}
	for _, namespace := range []string{"a", "b"} {
		s.groups[types.NamespacedName{Namespace: namespace, Name: boutique.GroupName}] = newGroup(raw(t, boutique.AppGroup(namespace)))
	}
	for _, text := range pods {
		pod := podOf(text)
		s.pods[groupOf(pod)] = append(s.pods[groupOf(pod)], pod)
	}
	return s
}

func describe(releases []release) string {
	var words []string
	for _, r := range releases {
		words = append(words, fmt.Sprintf("%s %s", r.pod.UID, strings.TrimPrefix(string(r.reason), "Network")))
		if len(r.decision.Required) > 0 {
			words[len(words)-1] += " bound"
		}
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

func TestPlan(t *testing.T) {
	noTopology := func(s *snapshot) { clear(s.topologies) }
	loading := func(s *snapshot) { s.loading = true }
	strict := func(s *snapshot) {
		object := boutique.AppGroup("a")
		object.Annotations = map[string]string{v1alpha1.AnnotationStrict: "true"}
		s.groups[types.NamespacedName{Namespace: "a", Name: boutique.GroupName}] = newGroup(raw(t, object))
	}
	justStarted := func(s *snapshot) { s.loading, s.started = true, noon }
	volumeInEast := func(phase corev1.PersistentVolumePhase) func(*snapshot) {
		return func(s *snapshot) {
			east := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyRegion, Operator: corev1.NodeSelectorOpIn, Values: []string{"east"}}
			s.volumes = map[types.NamespacedName]*corev1.NodeSelector{}
			s.addVolume(trimVolume(&corev1.PersistentVolume{
				Spec: corev1.PersistentVolumeSpec{
					ClaimRef: &corev1.ObjectReference{Namespace: "a", Name: "data"},
					NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
						NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{east}}},
					}},
				},
				Status: corev1.PersistentVolumeStatus{Phase: phase},
			}))
		}
	}
	ownTopology := func(s *snapshot) { s.topologies["b"] = new(*s.topologies["default"]) }
	for _, test := range []struct {
		name, pods string
		change     func(*snapshot)
		want       string
	}{
		{"one pod goes, by the group's order", "a/redis, a/frontend, a/ad", nil, "a/frontend NoPeer"},
		{"the next waits for it to be scheduled", "a/frontend released, a/cart", nil, "none"},
		{"and is then steered", "a/frontend placed, a/cart", nil, "a/cart Steered bound"},
		{"most peers within bounds are enough", "a/frontend placed, a/redis far, a/cart", nil, "a/cart Steered bound"},
		{"unless the group is strict", "a/frontend placed, a/redis far, a/cart", strict, "a/cart BoundsUnmet"},
		{"a new pod waits for those before it to be created", "a/redis new", nil, "none"},
		{"but not for good", "a/redis", nil, "a/redis NoPeer"},
		{"and not if it is the first", "a/checkout new", nil, "a/checkout NoPeer"},
		{"overdue pods go out of turn", "a/frontend placed, a/redis released, a/ad overdue, a/cart overdue, a/email", nil, "a/cart Timeout bound, a/ad Timeout bound"},
		{"a pod with another gate lets others pass", "a/frontend queued, a/redis", nil, "a/redis NoPeer"},
		{"and is bound to nothing in the end", "a/frontend placed, a/cart queued overdue", nil, "a/cart Timeout"},
		{"a new pod waits for its group", "c/frontend new", nil, "none"},
		{"pods without a group all go", "c/frontend, c/cart", nil, "c/frontend NoGroup, c/cart NoGroup"},
		{"a pod of an unlisted workload has no turn to wait for", "a/frontend released, a/unlisted", nil, "a/unlisted NoGroup"},
		{"a new pod waits for the topology", "a/checkout new", noTopology, "none"},
		{"without one, nothing is required", "a/frontend placed, a/cart", noTopology, "a/cart NoTopology"},
		{"while caches load, only overdue pods go", "a/frontend, c/cart, a/redis overdue", loading, "a/redis Timeout"},
		{"but a new leader gets time to load them", "a/redis overdue", justStarted, "none"},
		{"no pod is bound away from its volume", "a/cart placed, a/redis stateful", volumeInEast(corev1.VolumeBound), "a/redis BoundsUnmet"},
		{"a released volume is not its own", "a/cart placed, a/redis stateful", volumeInEast(corev1.VolumeReleased), "a/redis Steered bound"},
		{"nor is another namespace's", "b/cart placed, b/redis stateful", volumeInEast(corev1.VolumeBound), "b/redis Steered bound"},
		{"of groups that share links, the shorter queue goes", "a/frontend, a/cart, b/cart", nil, "b/cart NoPeer"},
		{"and the other waits for it to be scheduled", "a/frontend, b/cart released", nil, "none"},
		{"groups that share none do not wait", "a/frontend, b/cart released", ownTopology, "a/frontend NoPeer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := snapshotOf(t, strings.Split(test.pods, ", ")...)
			if test.change != nil {
				test.change(s)
			}
			if got := describe(s.plan(new(recentReleases).observe(s))); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestAPodThatIsNeverScheduledIsGivenUpOn(t *testing.T) {
	var recent recentReleases
	recent.observe(snapshotOf(t, "a/frontend released"))
	for pods, want := range map[string]string{"a/cart": "a/cart NoPeer", "a/cart released, b/cart": "b/cart NoPeer"} {
		s := snapshotOf(t, append(strings.Split(pods, ", "), "a/frontend released")...)
		s.now = noon.Add(schedulingWait)
		if got := describe(s.plan(new(recent).observe(s))); got != want {
			t.Errorf("with %s, got %s, want %s", pods, got, want)
		}
	}
}

func TestAPodThatCannotBeReleasedHoldsUpNoOther(t *testing.T) {
	for _, test := range []struct {
		name, pods string
		failures   int
		after      time.Duration
		want       string
	}{
		{"the next of its group goes", "a/ad", 1, 0, "a/ad NoPeer"},
		{"it is tried again, and takes no other group's turn", "b/cart", 1, minBackoff, "a/frontend NoPeer, b/cart NoPeer"},
		{"the backoff grows", "b/cart", 2, minBackoff, "b/cart NoPeer"},
		{"up to a limit", "a/ad", 100, maxBackoff, "a/frontend NoPeer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var recent recentReleases
			for range test.failures {
				recent.observe(snapshotOf(t, "a/frontend"))
				recent.fail(podOf("a/frontend"), noon)
			}
			s := snapshotOf(t, "a/frontend", test.pods)
			s.now = noon.Add(test.after)
			if got := describe(s.plan(recent.observe(s))); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestManyPodsGoInBatches(t *testing.T) {
	for _, pod := range []string{"a/cart overdue", "a/unlisted", "c/cart"} {
		s := snapshotOf(t, slices.Repeat([]string{pod}, 2*maxBatch)...)
		if got := len(s.plan(nil)); got != maxBatch {
			t.Errorf("a pass releases %d pods like %s, want %d", got, pod, maxBatch)
		}
	}
}

func TestAStaleCacheReleasesNothingTwice(t *testing.T) {
	recent := recentReleases{released: map[types.UID]*corev1.Pod{"a/cart": podOf("a/cart released")}}
	for range 2 {
		s := snapshotOf(t, "a/frontend", "a/cart")
		if got := describe(s.plan(recent.observe(s))); got != "none" {
			t.Errorf("got %s, want none", got)
		}
	}
}

func TestABrokenGroupSaysWhy(t *testing.T) {
	for _, test := range []struct{ name, old, next, want string }{
		{"a strictness that is neither", `"metadata":{`, `"metadata":{"annotations":{"` + v1alpha1.AnnotationStrict + `":"yes"},`, `use "true" or "false"`},
		{"a quantity that would take hours", `"100Mi"`, `"1e-999999999"`, "exponent"},
		{"a quantity that is none", `"100Mi"`, `"1e1.5"`, "quantities must match"},
	} {
		t.Run(test.name, func(t *testing.T) {
			object := raw(t, boutique.AppGroup("a"))
			data, err := object.MarshalJSON()
			if err == nil {
				err = object.UnmarshalJSON([]byte(strings.Replace(string(data), test.old, test.next, 1)))
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := newGroup(object).problem(); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}

func TestAStatusDoesNotChangeBecauseItWasWritten(t *testing.T) {
	object := boutique.AppGroup("a")
	pods := []*corev1.Pod{podOf("a/cart placed"), podOf("a/unlisted placed overdue")}
	pods[0].Status.Phase, pods[1].Status.Phase = corev1.PodRunning, corev1.PodRunning
	object.Status = newGroup(raw(t, object)).nextStatus(pods, noon)
	next := newGroup(raw(t, object)).nextStatus(pods, noon.Add(time.Hour))
	if next.RunningWorkloads != 1 || !next.ScheduleStartTime.Equal(&pods[0].CreationTimestamp) ||
		!next.TopologyCalculationTime.Time.Equal(noon) || !slices.Equal(next.TopologyOrder, object.Status.TopologyOrder) {
		t.Errorf("got %+v after %+v", next, object.Status)
	}
}
