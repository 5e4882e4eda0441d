package protection

import (
	"cmp"
	"errors"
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
	"github.com/dranuma/dranuma/pkg/pinning/roster"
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
	// Specs has the node's pods; see [ByCgroupUID]. For a pod that is missing, its cgroup and the roster have to do.
	Specs map[string]*corev1.Pod
}

// ByCgroupUID returns pods by the UID in the name of their cgroup. The cgroup of a static pod has another UID than its
// mirror pod in the API.
func ByCgroupUID(pods []*corev1.Pod) map[string]*corev1.Pod {
	byUID := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		byUID[string(pod.UID)] = pod
	}
	// A pod's author can write the annotation, so it must not replace another pod.
	for _, pod := range pods {
		if uid := pod.Annotations[corev1.MirrorPodAnnotationKey]; uid != "" && byUID[uid] == nil {
			byUID[uid] = pod
		}
	}
	return byUID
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
	// usedByOthers is the part of used that belongs to containers which claim none of that kind, in a pod with claims.
	usedByOthers plan.ByNUMANode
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
		podFacts: podFacts{
			uid: pod.UID, spec: src.Specs[pod.UID], records: src.recordsOf(pod.UID), limits: plan.Amounts{},
			isGuaranteed: pod.IsGuaranteed(), lastUnclaimed: src.Node.UnclaimedHugepages[pod.UID],
		},
		used: plan.ByNUMANode{}, unlocated: plan.Amounts{}, usedByOthers: plan.ByNUMANode{}, isStarted: len(children) > 0,
	}
	// Containers are read one by one only where some may have a claim and others not.
	var entry *roster.PodEntry
	if len(r.records) == 0 || r.spec != nil && len(r.spec.Spec.InitContainers)+len(r.spec.Spec.Containers) == 1 {
		children = nil
	} else if entry, _ = src.Host.Roster.Pod(pod.UID); entry == nil { // The reconciler reports a damaged entry.
		entry = &roster.PodEntry{}
	}
	var errs []error
	for _, kind := range kinds {
		var limitErr, err error
		r.limits[kind], limitErr = readLimit(tree, pod.Path, kind)
		r.unlocated[kind], err = addUse(r.used, tree, pod.Path, kind)
		errs = append(errs, limitErr, err)
		for _, name := range children {
			held := cmp.Or(entry.Holder(name), &roster.Holder{}).Grants.Total()
			if plan.AmountsOf(held.Memory, held.Hugepages)[kind] == 0 {
				_, err = addUse(r.usedByOthers, tree, pod.Container(name), kind)
				errs = append(errs, err)
			}
		}
	}
	return r, errors.Join(slices.DeleteFunc(errs, cgroup.IsGone)...)
}

// readLimit returns the limit of one kind that the cgroup at path has. A hugetlb limit that is not set counts as 0.
func readLimit(tree cgroup.Tree, path string, kind plan.Kind) (int64, error) {
	if kind == plan.Memory {
		return tree.Limit(path, cgroup.FileMemory)
	}
	limit, err := tree.Limit(path, cgroup.HugetlbFiles(hugepage.Size(kind))[0])
	if limit == desired.Unlimited {
		return 0, err
	}
	return limit, err
}

// addUse adds what the cgroup at path uses of one kind, and returns the bytes of which the NUMA node is not known.
func addUse(used plan.ByNUMANode, tree cgroup.Tree, path string, kind plan.Kind) (unlocated int64, err error) {
	var located map[int]int64
	if kind == plan.Memory {
		located, err = tree.MemoryByNUMANode(path)
	} else {
		unlocated, located, err = tree.Hugepages(path, hugepage.Size(kind))
	}
	for id, bytes := range located {
		used.Add(id, kind, bytes)
		unlocated -= bytes
	}
	return max(0, unlocated), err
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
