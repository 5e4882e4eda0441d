package protection

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Sources are what [Measure] describes a node from.
type Sources struct {
	// HostRoot is the directory that holds the machine's sys.
	HostRoot string
	Host     pinning.Host
	Machine  *machine.Machine
	// Node says which NUMA nodes the pods may use now, and whether memory is protected.
	Node    desired.NodeState
	Records []*placement.Record
	// Pending are the promises of claims that are about to be recorded.
	Pending []plan.Promise
	// Specs has the node's pods by UID. For a pod that is missing, its cgroup and its entry in the roster have to do.
	Specs map[string]*corev1.Pod
}

// Measurement is the result of [Measure].
type Measurement struct {
	plan.Scene
	// UnclaimedHugepages is what [desired.NodeState.UnclaimedHugepages] should be.
	UnclaimedHugepages map[string]hugepage.Amounts
}

// Measure reads the memory and the hugepage pools of a node's NUMA nodes, and each pod's share in them. It changes
// nothing. It reads no more than the node's promises need, and returns an empty scene if there is nothing to decide.
func Measure(src Sources) (Measurement, error) {
	scope := scopeOf(src)
	_, before, err := scope.readNUMANodes(src.HostRoot)
	isIdle := len(scope.promises)+len(src.Node.PodMems) == 0 &&
		!slices.ContainsFunc(slices.Collect(maps.Values(before)), plan.Amounts.HasHugepages)
	if err != nil || isIdle {
		return Measurement{}, err
	}
	pods, err := src.readPods(scope.kinds)
	if err != nil {
		return Measurement{}, err
	}
	total, inUse, err := scope.readNUMANodes(src.HostRoot)
	if err != nil {
		return Measurement{}, err
	}
	// What no pod accounts for is the host's. A pod may touch or free pages while the cgroups are read, which must not be
	// taken for the host's doing. So the lower of the two readings counts.
	for id, amounts := range inUse {
		for kind := range amounts {
			amounts[kind] = min(amounts[kind], before[id][kind])
		}
	}
	return scope.assemble(src, total, inUse, pods), nil
}

// readNUMANodes returns the sizes of the NUMA nodes' memory and hugepage pools, and how much of each is in use.
func (s scope) readNUMANodes(hostRoot string) (total, inUse plan.ByNUMANode, err error) {
	total, inUse = plan.ByNUMANode{}, plan.ByNUMANode{}
	for _, node := range s.numaNodes {
		total[node.ID] = plan.Amounts{}
		memory := node.Memory
		for size := range node.Hugepages {
			free, pages, err := machine.FreeHugepages(hostRoot, node.ID, size)
			if err != nil {
				return nil, nil, err
			}
			total.Add(node.ID, plan.Kind(size), pages*int64(size))
			inUse.Add(node.ID, plan.Kind(size), max(0, pages-free)*int64(size))
			memory -= pages * int64(size)
		}
		if slices.Contains(s.kinds, plan.Memory) {
			available, err := machine.AvailableMemory(hostRoot, node.ID)
			if err != nil {
				return nil, nil, err
			}
			total.Add(node.ID, plan.Memory, memory)
			inUse.Add(node.ID, plan.Memory, max(0, memory-available))
		}
	}
	return total, inUse, nil
}

// podReading is what has been read about one pod.
type podReading struct {
	podFacts
	// isStarted is false if the pod has no sandbox, and so cannot take more than it has.
	isStarted bool
	// used is what the pod uses, claimed or not. unlocated is what it uses besides, on NUMA nodes that are not known.
	used      plan.ByNUMANode
	unlocated plan.Amounts
}

// readPods reads every pod's limits and use of the given kinds.
func (src Sources) readPods(kinds []plan.Kind) ([]podReading, error) {
	pods, err := src.Host.Cgroups.Pods()
	readings := make([]podReading, len(pods))
	for i := 0; i < len(pods) && err == nil; i++ {
		readings[i], err = src.readPod(pods[i], kinds)
	}
	return readings, err
}

// readPod reads one pod. A missing file counts as 0, because a pod that is starting or ending can lack some.
func (src Sources) readPod(pod cgroup.Pod, kinds []plan.Kind) (podReading, error) {
	tree := src.Host.Cgroups
	children, _ := tree.Children(pod.Path) // none, if the pod has ended
	r := podReading{
		podFacts: podFacts{uid: pod.UID, spec: src.Specs[pod.UID], records: src.recordsOf(pod.UID), limits: plan.Amounts{}},
		used:     plan.ByNUMANode{}, unlocated: plan.Amounts{}, isStarted: len(children) > 0,
	}
	for _, kind := range kinds {
		if err := r.read(tree, pod.Path, kind); err != nil && !cgroup.IsGone(err) {
			return r, err
		}
	}
	return r, nil
}

// read adds the limit and the use of one kind, from the cgroup at path.
func (r *podReading) read(tree cgroup.Tree, path string, kind plan.Kind) (err error) {
	var located map[int]int64
	var limitErr error
	if size := hugepage.Size(kind); kind == plan.Memory {
		r.limits[kind], limitErr = tree.Limit(path, cgroup.FileMemory)
		located, err = tree.MemoryByNUMANode(path)
	} else {
		if r.limits[kind], limitErr = tree.Limit(path, cgroup.HugetlbFiles(size)[0]); r.limits[kind] == desired.Unlimited {
			r.limits[kind] = 0
		}
		r.unlocated[kind], located, err = tree.Hugepages(path, size)
	}
	for id, bytes := range located {
		r.used.Add(id, kind, bytes)
		r.unlocated[kind] = max(0, r.unlocated[kind]-bytes)
	}
	return cmp.Or(limitErr, err)
}

// recordsOf returns the records of a pod's claims.
func (src Sources) recordsOf(podUID string) []*placement.Record {
	if spec := src.Specs[podUID]; spec != nil {
		return status.RecordsOf(spec, src.Records)
	}
	entry, _ := src.Host.Roster.Pod(podUID) // The reconciler reports a damaged entry.
	return slices.DeleteFunc(slices.Clone(src.Records), func(record *placement.Record) bool {
		return entry == nil || len(entry.Grants.Of(record.UID)) == 0
	})
}
