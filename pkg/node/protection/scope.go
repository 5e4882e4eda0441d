package protection

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
)

// scope says what has to be measured, given a node's promises.
type scope struct {
	// numaNodes leaves out those that have neither CPUs nor hugepages. The kernel turns to far memory only when the near
	// memory is full, so it is no place to move a pod to, and every pod keeps it.
	numaNodes []machine.NUMANode
	kinds     []plan.Kind
	promises  []plan.Promise
	// guardsMemory says that promises of memory count. Otherwise only the pods with hugepages are in the scene.
	guardsMemory bool
}

func scopeOf(src Sources) (s scope) {
	var sizes hugepage.Amounts
	for _, node := range src.Machine.NUMANodes {
		if node.Memory > 0 && (!node.CPUs.IsZero() || len(node.Hugepages) > 0) {
			s.numaNodes, sizes = append(s.numaNodes, node), sizes.Plus(node.Hugepages)
		}
	}
	for _, size := range sizes.Sizes() {
		s.kinds = append(s.kinds, plan.Kind(size))
	}
	// With one NUMA node, no pod can be moved, and the kubelet's evictions look after the memory.
	isNUMA := len(s.numaNodes) > 1
	s.guardsMemory = isNUMA && src.Node.ProtectMemory
	promises := slices.Clone(src.Pending)
	for _, record := range src.Records {
		if !slices.ContainsFunc(src.Pending, func(p plan.Promise) bool { return p.ClaimUID == record.UID }) {
			promises = append(promises, promisesOf(record)...)
		}
	}
	for _, promise := range promises {
		if !s.guardsMemory {
			promise = promise.WithoutMemory()
		}
		if promise.Amounts[plan.Memory] > 0 || promise.Amounts.HasHugepages() {
			s.promises = append(s.promises, promise)
		}
	}
	// A pod that is moved for the sake of hugepages needs room for its memory too.
	if isNUMA && len(s.promises)+len(src.Node.PodMems) > 0 {
		s.kinds = append(s.kinds, plan.Memory)
	}
	return s
}

// assemble builds a measurement from what has been read. Whatever part of inUse no pod accounts for is
// taken to be the host's. assemble changes inUse.
func (s scope) assemble(src Sources, total, inUse plan.ByNUMANode, pods []podReading) Measurement {
	m := Measurement{
		Scene:              plan.Scene{Total: total, Host: inUse, Promises: s.promises},
		UnclaimedHugepages: map[string]hugepage.Amounts{},
	}
	all := m.All()
	memsOf := func(uid string) mask.Set { return cmp.Or(src.Node.PodMems[uid].Intersect(all), all) }
	for _, r := range pods {
		for id := range all.All() {
			for kind, bytes := range r.used[id] {
				m.Host.Add(id, kind, -min(bytes, m.Host[id][kind]))
			}
		}
	}
	for _, r := range pods {
		claimed, _ := r.claimed()
		r.locate(m.Host, mask.Of(slices.Collect(maps.Keys(claimed))...), memsOf(r.uid), all)
		pod, unclaimed := r.demand()
		if unclaimed != nil {
			m.UnclaimedHugepages[r.uid] = unclaimed
		}
		if !r.isStarted {
			pod.Request, pod.Limit, pod.Bound = nil, 0, nil
		}
		pod.Mems, pod.Local, pod.Used = memsOf(r.uid), r.local(s.numaNodesOf), plan.ByNUMANode{}
		s.add(&m.Scene, pod, r, claimed)
	}
	return m
}

// add puts a pod into a scene, with the part of its use that it has not claimed. Memory that belongs neither to a pod
// of the scene nor to one of its promises counts as the host's.
func (s scope) add(scene *plan.Scene, pod plan.Pod, r podReading, claimed plan.ByNUMANode) {
	used, hasHugepages := r.used, pod.Request.HasHugepages()
	for id := range scene.Total {
		for kind, bytes := range used[id] {
			// What a holder has yet to touch must not hide what the pod's other containers have taken.
			others := min(bytes, max(0, r.usedByOthers[id][kind]-pod.Credit[id][kind]))
			pod.Used.Add(id, kind, others+max(0, bytes-others-claimed[id][kind]))
		}
		hasHugepages = hasHugepages || pod.Used[id].HasHugepages() || pod.Bound[id].HasHugepages()
	}
	if s.guardsMemory || hasHugepages {
		scene.Pods = append(scene.Pods, pod)
	}
	if s.guardsMemory {
		return
	}
	for id := range scene.Total {
		bytes := used[id][plan.Memory]
		if hasHugepages {
			bytes -= pod.Used[id][plan.Memory]
		}
		scene.Host.Add(id, plan.Memory, bytes)
	}
}

// locate finds NUMA nodes for the pod's unlocated pages, among the pages in use that no pod accounts for, and takes
// them from there. It looks in the given sets of NUMA nodes in turn.
func (r *podReading) locate(unaccounted plan.ByNUMANode, likeliestFirst ...mask.Set) {
	for kind, rest := range r.unlocated {
		for _, set := range likeliestFirst {
			for id := range set.All() {
				if found := min(rest, unaccounted[id][kind]); found > 0 {
					r.used.Add(id, kind, found)
					unaccounted.Add(id, kind, -found)
					rest -= found
				}
			}
		}
	}
}

// numaNodesOf returns the NUMA nodes that have any of the CPUs.
func (s scope) numaNodesOf(cpus mask.Set) (ids mask.Set) {
	for i := range s.numaNodes {
		if s.numaNodes[i].CPUs.Overlaps(cpus) {
			ids.Add(s.numaNodes[i].ID)
		}
	}
	return ids
}
