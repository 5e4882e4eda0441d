package manifest

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/utils/ptr"
)

// MaxPods is the most pods that manifests may ask for. It is the most that Kubernetes supports in one cluster.
const MaxPods = 150_000

// counts has the fields with which objects say how many pods they make of the templates below those fields.
type counts struct {
	Replicas *int32 `json:"replicas"`
	// Parallelism and Completions are a Job's.
	Parallelism *int32 `json:"parallelism"`
	Completions *int32 `json:"completions"`
	// NumOfHosts is the number of pods in each replica of a RayCluster's worker group.
	NumOfHosts *int32 `json:"numOfHosts"`
	// Count is what some operators, such as Elastic's, have in place of replicas.
	Count *int32 `json:"count"`
}

// OnEachNode reports whether the workload is a DaemonSet, or a variant of one, which has one pod on each node.
func (w Workload) OnEachNode() bool { return strings.HasSuffix(w.Kind, "DaemonSet") }

// Replicas returns how many pods of the workload run at a time. That is the product of the [counts] on the way to the
// pod template, such as a JobSet's replicas and its Job's parallelism.
func (w Workload) Replicas() (int, error) {
	pods := int64(1)
	for _, s := range w.trail {
		factors, err := s.factors()
		if err != nil {
			return 0, err
		}
		for _, factor := range factors {
			if pods *= int64(factor); pods < 0 || pods > MaxPods {
				return 0, w.Errorf(" would have %d pods; give it from 0 to %d", pods, MaxPods)
			}
		}
	}
	return int(pods), nil
}

// factors returns the numbers by which the mapping that the step leaves multiplies the pods of the step's field.
func (s step) factors() ([]int32, error) {
	if s.from.root.IsNull() || s.from.root.Node.Kind != yaml.MappingNode {
		return nil, nil
	}
	var c counts
	err := s.from.peek(&c)
	parallelism := ptr.Deref(c.Parallelism, 1)
	factors := []int32{
		ptr.Deref(c.Replicas, 1), ptr.Deref(c.NumOfHosts, 1), ptr.Deref(c.Count, 1),
		min(parallelism, ptr.Deref(c.Completions, parallelism)),
	}
	if s.field != "workerTemplate" {
		return factors, err
	}
	// The size of a LeaderWorkerSet's group includes the leader, which may have a template of its own.
	size := int32(1)
	err = cmp.Or(err, s.from.peek(&size, "size"))
	if leader, _ := s.from.root.Get("leaderTemplate"); !leader.IsNull() {
		size--
	}
	return append(factors, size), err
}
