package manifest

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// MaxPods is the most pods that manifests may ask for. It is the most that Kubernetes supports in one cluster.
const MaxPods = 150_000

// counts has the fields with which objects say how many pods they make of the templates below those fields.
type counts struct {
	// Replicas has three other names among operators. MinReplicas is what an autoscaled group starts with.
	Replicas    *int32 `json:"replicas"`
	Count       *int32 `json:"count"`
	Instances   *int32 `json:"instances"`
	MinReplicas *int32 `json:"minReplicas"`
	// Parallelism and Completions are a Job's.
	Parallelism *int32 `json:"parallelism"`
	Completions *int32 `json:"completions"`
	// NumOfHosts is the number of pods in each replica of a RayCluster's worker group.
	NumOfHosts *int32 `json:"numOfHosts"`
}

// OnEachNode reports whether the workload is a DaemonSet, or a variant of one, which has one pod on each node.
func (w Workload) OnEachNode() bool { return strings.HasSuffix(w.Kind, "DaemonSet") }

// Replicas returns how many pods of the workload run at a time. That is the product of the [counts] on the way to the
// pod template, such as a JobSet's replicas and its Job's parallelism. The second result is false if the number is a
// guess, because a custom resource has none of those fields.
func (w Workload) Replicas() (_ int, known bool, _ error) {
	var factors []*int32
	var replicas *int32
	for _, s := range w.trail {
		if s.from.root.IsNull() || s.from.root.Node.Kind != yaml.MappingNode {
			factors, replicas = append(factors, replicas), nil // Each replica has all items of a list.
			continue
		}
		var c counts
		err := s.from.peek(&c)
		size, sizeErr := s.groupSize()
		if err := cmp.Or(err, sizeErr); err != nil {
			return 0, false, err
		}
		if c.Parallelism != nil {
			c.Parallelism = new(min(*c.Parallelism, ptr.Deref(c.Completions, *c.Parallelism)))
		}
		// With no list in between, an inner number overrides an outer one, as in an operator's patch for its StatefulSet.
		replicas = cmp.Or(c.Replicas, c.Count, c.Instances, c.MinReplicas, replicas)
		factors = append(factors, c.Parallelism, c.NumOfHosts, size)
	}
	pods, known := int64(1), !w.byShape || w.OnEachNode()
	for _, factor := range append(factors, replicas) {
		if pods *= int64(ptr.Deref(factor, 1)); pods < 0 || pods > MaxPods {
			return 0, false, w.Errorf(" would have %d pods; give it from 0 to %d", pods, MaxPods)
		}
		known = known || factor != nil
	}
	return int(pods), known, nil
}

// groupSize returns the number of workers in each group of a LeaderWorkerSet, if the step leads to their template.
func (s step) groupSize() (*int32, error) {
	if s.field != "workerTemplate" {
		return nil, nil
	}
	size := int32(1)
	err := s.from.peek(&size, "size")
	if leader, _ := s.from.root.Get("leaderTemplate"); !leader.IsNull() {
		size-- // The size includes the leader.
	}
	return &size, err
}

// Autoscaled returns the object that a HorizontalPodAutoscaler scales, and the fewest replicas that it leaves. It
// returns the zero ID for any other object.
func (o Object) Autoscaled() (target ID, minReplicas int) {
	if o.Kind != "HorizontalPodAutoscaler" || o.peek(&minReplicas, "spec", "minReplicas") != nil {
		return ID{}, 0
	}
	reference := func(field string) string { return o.text("spec", "scaleTargetRef", field) }
	return ID{reference("kind"), o.ID().Namespace, reference("name")}, minReplicas
}

// Reference identifies an object, as an ownerReference does.
type Reference struct {
	Group string
	ID
}

// Reference returns what an ownerReference to the object says.
func (o Object) Reference() Reference { return Reference{o.GroupVersionKind().Group, o.ID()} }

// Controller returns the object that controls this one, as a Deployment does its ReplicaSets. It returns the zero
// Reference if the object names none.
func (o Object) Controller() Reference {
	var meta metav1.ObjectMeta
	_ = o.peek(&meta.OwnerReferences, "metadata", "ownerReferences") // A malformed list names no controller.
	if owner := metav1.GetControllerOfNoCopy(&meta); owner != nil {
		group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
		return Reference{group, ID{owner.Kind, o.ID().Namespace, owner.Name}}
	}
	return Reference{}
}
