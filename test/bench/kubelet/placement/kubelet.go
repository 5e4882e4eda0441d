package main

import (
	"slices"
	"time"
	_ "unsafe" // for go:linkname

	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	kubelettopology "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/utils/cpuset"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// takeByTopologyNUMAPacked is where the static policy chooses CPUs. The exported
// Policy.Allocate also formats log values, copies its state and updates metrics,
// which would count against the kubelet here. TestKubeletIsTheStaticPolicy shows
// that both choose alike.
//
//go:linkname takeByTopologyNUMAPacked k8s.io/kubernetes/pkg/kubelet/cm/cpumanager.takeByTopologyNUMAPacked
func takeByTopologyNUMAPacked(logger klog.Logger, topo *kubelettopology.CPUTopology, available cpuset.CPUSet, cpus int, sorting cpumanager.CPUSortingStrategy, preferAlignByUncoreCache bool) (cpuset.CPUSet, error)

// kubelet returns the static policy's allocator, with the option
// prefer-align-cpus-by-uncorecache on.
func kubelet(m *machine.Machine) allocator {
	topo := kubeletTopology(m)
	return func(free mask.Set, cpus int) (mask.Set, time.Duration, error) {
		available := cpuset.New(slices.Collect(free.All())...)
		start := time.Now()
		// The zero Logger discards everything.
		taken, err := takeByTopologyNUMAPacked(klog.Logger{}, topo, available, cpus, cpumanager.CPUSortingStrategyPacked, true)
		took := time.Since(start)
		return mask.Of(taken.UnsortedList()...), took, err
	}
}

// kubeletTopology describes m as the kubelet would, which names a core after its
// first thread.
func kubeletTopology(m *machine.Machine) *kubelettopology.CPUTopology {
	details := kubelettopology.CPUDetails{}
	for _, core := range m.Cores {
		info := kubelettopology.CPUInfo{
			CoreID:        core.First(),
			UncoreCacheID: slices.IndexFunc(m.L3Caches, core.Overlaps),
			SocketID:      slices.IndexFunc(m.Sockets, func(s machine.Socket) bool { return s.CPUs.Overlaps(core) }),
			NUMANodeID:    slices.IndexFunc(m.NUMANodes, func(n machine.NUMANode) bool { return n.CPUs.Overlaps(core) }),
		}
		for cpu := range core.All() {
			details[cpu] = info
		}
	}
	return &kubelettopology.CPUTopology{
		NumCPUs:        m.CPUs.Len(),
		NumCores:       len(m.Cores),
		NumUncoreCache: len(m.L3Caches),
		NumSockets:     len(m.Sockets),
		NumNUMANodes:   len(m.NUMANodes),
		CPUDetails:     details,
	}
}
