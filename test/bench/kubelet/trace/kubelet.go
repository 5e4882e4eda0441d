package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	cadvisor "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	"k8s.io/kubernetes/pkg/kubelet/cm/containermap"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/config"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	bench "github.com/dranuma/dranuma/test/bench/workload"
)

// silent is the zero Logger, which discards everything. The managers log each refusal as an error.
var silent klog.Logger

// staticNode is the kubelet's topology, CPU and memory managers, wired as its container manager wires them.
type staticNode struct {
	topology topologymanager.Manager
	cpu      cpumanager.Manager
	memory   memorymanager.Manager

	// mu guards active, which the CPU manager also reads from a goroutine of its own.
	mu     sync.Mutex
	active map[types.UID]*corev1.Pod
}

// newStaticNode returns managers with the policies single-numa-node and static, which keep their checkpoints in dir.
func newStaticNode(ctx context.Context, dir string) (*staticNode, error) {
	info := machineInfo(topology)
	reserved := corev1.ResourceList{
		corev1.ResourceCPU: cpuQuantity(reservedCPUs.Len()), corev1.ResourceMemory: gibQuantity(numaNodes * reservedGiB),
	}
	var reservedMemory []kubeletconfig.MemoryReservation
	for id := range int32(numaNodes) {
		limits := corev1.ResourceList{corev1.ResourceMemory: gibQuantity(reservedGiB)}
		reservedMemory = append(reservedMemory, kubeletconfig.MemoryReservation{NumaNode: id, Limits: limits})
	}
	n := &staticNode{active: map[types.UID]*corev1.Pod{}}
	var err error
	n.topology, err = topologymanager.NewManager(silent, info.Topology, topologymanager.PolicySingleNumaNode, topologymanager.ContainerTopologyScope, nil)
	if err != nil {
		return nil, err
	}
	// The periodic pass only updates containers through the runtime, and there is no runtime.
	const reconcilePeriod = time.Hour
	n.cpu, err = cpumanager.NewManager(silent, string(cpumanager.PolicyStatic), nil, reconcilePeriod, info,
		cpuset.New(slices.Collect(reservedCPUs.All())...), reserved, dir, n.topology)
	if err != nil {
		return nil, err
	}
	n.memory, err = memorymanager.NewManager(silent, string(memorymanager.PolicyTypeStatic), info, reserved, reservedMemory, dir, n.topology)
	if err != nil {
		return nil, err
	}
	n.topology.AddHintProvider(silent, n.cpu)
	n.topology.AddHintProvider(silent, n.memory)
	ctx, ready := klog.NewContext(ctx, silent), config.NewSourcesReady(func(sets.Set[string]) bool { return true })
	return n, errors.Join(
		n.cpu.Start(ctx, n.activePods, ready, noStatus{}, nil, containermap.NewContainerMap()),
		n.memory.Start(ctx, n.activePods, ready, noStatus{}, nil, containermap.NewContainerMap()),
	)
}

func (n *staticNode) start(ctx context.Context, pod *corev1.Pod) (pinning, error) {
	n.mu.Lock()
	n.active[pod.UID] = pod
	n.mu.Unlock()
	result := n.topology.Admit(klog.NewContext(ctx, silent), &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation})
	if !result.Admit {
		return pinning{}, cmp.Or[error](n.stop(ctx, pod), &refusalError{reason: result.Reason, message: result.Message})
	}
	return pinning{
		cpus: mask.Of(n.cpu.GetExclusiveCPUs(string(pod.UID), bench.App).List()...),
		mems: mask.Of(n.memory.GetMemoryNUMANodes(silent, pod, &pod.Spec.Containers[0]).UnsortedList()...),
	}, nil
}

// stop only makes the pod inactive. As in the kubelet, the managers free what it held before they admit the next pod.
func (n *staticNode) stop(_ context.Context, pod *corev1.Pod) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.active, pod.UID)
	return nil
}

func (n *staticNode) activePods() []*corev1.Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.active))
}

// noStatus knows no pod's status, so the CPU manager's periodic pass skips every pod.
type noStatus struct{}

func (noStatus) GetPodStatus(types.UID) (corev1.PodStatus, bool) { return corev1.PodStatus{}, false }

// machineInfo describes m, in which each socket is one NUMA node, as cAdvisor would.
func machineInfo(m *machine.Machine) *cadvisor.MachineInfo {
	info := &cadvisor.MachineInfo{NumCores: m.CPUs.Len(), NumSockets: len(m.Sockets)}
	for _, numaNode := range m.NUMANodes {
		described := cadvisor.Node{Id: numaNode.ID, Memory: uint64(numaNode.Memory)}
		for id, core := range m.Cores {
			if numaNode.CPUs.Contains(core) {
				described.Cores = append(described.Cores, cadvisor.Core{Id: id, SocketID: numaNode.ID, Threads: slices.Collect(core.All())})
			}
		}
		info.Topology = append(info.Topology, described)
	}
	return info
}
