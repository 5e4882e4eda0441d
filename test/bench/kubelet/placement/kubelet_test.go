package main

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager/bitmask"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func TestKubeletIsTheStaticPolicy(t *testing.T) {
	var logger klog.Logger
	m := newMachine(typicalCPUs)
	firstNode, err := bitmask.NewBitMask(0)
	if err != nil {
		t.Fatal(err)
	}
	hints := topologymanager.NewFakeManagerWithHint(logger, &topologymanager.TopologyHint{NUMANodeAffinity: firstNode})
	reserved := cpuset.New(m.NUMANodes[1].CPUs.First())
	options := map[string]string{cpumanager.PreferAlignByUnCoreCacheOption: "true"}
	policy, err := cpumanager.NewStaticPolicy(logger, kubeletTopology(m), reserved.Size(), reserved, hints, options)
	if err != nil {
		t.Fatal(err)
	}

	linked := kubelet(m)
	compare := func(free mask.Set, cpus int) (mask.Set, time.Duration, error) {
		available, err := cpuset.Parse(free.Union(m.NUMANodes[1].CPUs).String())
		if err != nil {
			t.Fatal(err)
		}
		memory, pod := state.NewMemoryState(logger), guaranteedPod(cpus)
		memory.SetDefaultCPUSet(available)
		if err := policy.Allocate(logger, memory, pod, &pod.Spec.Containers[0], lifecycle.AddOperation); err != nil {
			t.Fatal(err)
		}
		want, _ := memory.GetCPUSet(string(pod.UID), pod.Spec.Containers[0].Name)
		got, took, err := linked(free, cpus)
		if got != mask.Of(want.List()...) {
			t.Fatalf("%d CPUs of %s: got %s, but the policy takes %s", cpus, free, got, want)
		}
		return got, took, err
	}
	if err := race(1, 500, []*contender{{machine: m, allocate: compare}}); err != nil {
		t.Fatal(err)
	}
}

func guaranteedPod(cpus int) *v1.Pod {
	amounts := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		v1.ResourceMemory: resource.MustParse("1Gi"),
	}
	pod := &v1.Pod{}
	pod.UID = types.UID(fmt.Sprint("pod-", cpus))
	pod.Spec.Containers = []v1.Container{{Name: "main", Resources: v1.ResourceRequirements{Requests: amounts, Limits: amounts}}}
	return pod
}
