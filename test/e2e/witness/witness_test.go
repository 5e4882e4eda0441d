package witness

import (
	"cmp"
	"fmt"
	"go/build"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// scene has one pod, whose containers are a holder, a pool's member and an ordinary container.
// The first two each name one request of a claim. lists replaces the "CPUs mems" of containers.
func scene(t *testing.T, lists map[string]string) Scene {
	t.Helper()
	pod := corev1.Pod{Namespace: "ns", Name: "pod"}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "numa", ResourceClaimName: new("claim")}}
	claim := resourceapi.ResourceClaim{Namespace: "ns", Name: "claim"}
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	var output string
	for pid, c := range []struct{ name, data, lists string }{
		{"holder", `{"cpus": "2-3", "mems": "0"}`, "2-3 0"},
		{"member", `{"cpus": "", "poolCPUs": "4-5", "mems": ""}`, "4-5 0-1"},
		{"ordinary", "", "0-1,8-15 0-1"},
	} {
		spec := corev1.Container{Name: c.name}
		if c.data != "" {
			spec.Resources.Claims = []corev1.ResourceClaim{{Name: "numa", Request: c.name}}
			claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, resourceapi.DeviceRequestAllocationResult{
				Request: c.name + "/first", Driver: driver, Device: "numa0", ShareID: new(types.UID(c.name)),
			})
			claim.Status.Devices = append(claim.Status.Devices, resourceapi.AllocatedDeviceStatus{
				Driver: driver, Device: "numa0", ShareID: new(c.name), Data: &runtime.RawExtension{Raw: []byte(c.data)},
			})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, spec)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.name, ContainerID: "containerd://" + c.name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
		cpus, mems, _ := strings.Cut(cmp.Or(lists[c.name], c.lists), " ")
		output += fmt.Sprintf("/sys/fs/cgroup/kubepods.slice/cri-containerd-%s.scope/container/cgroup.procs:%d\n"+
			"/proc/%[2]d/status:Cpus_allowed_list:\t%s\n/proc/%[2]d/status:Mems_allowed_list:\t%[4]s\n", c.name, pid, cpus, mems)
	}
	processes, err := parseProcesses(output)
	if err != nil {
		t.Fatal(err)
	}
	return Scene{Pods: []corev1.Pod{pod}, Claims: []resourceapi.ResourceClaim{claim}, Processes: processes}
}

func TestCheck(t *testing.T) {
	pinsItself := func(s *Scene) { s.Pods[0].Annotations = map[string]string{PinsItself: ""} }
	for name, test := range map[string]struct {
		lists  map[string]string
		change func(*Scene)
		want   string
	}{
		"all are in place":               {},
		"a pool has borrowed":            {lists: map[string]string{"member": "4-7 0-1"}},
		"a holder is on ordinary CPUs":   {lists: map[string]string{"holder": "0-1,8-15 0"}, want: "holder of pod ns/pod: process 0 has the CPUs [0 1 8"},
		"a holder lacks a CPU":           {lists: map[string]string{"holder": "2 0"}, want: "has the CPUs [2], but its claims have [2 3]"},
		"a holder has pinned itself":     {lists: map[string]string{"holder": "2 0"}, change: pinsItself},
		"it pinned itself elsewhere":     {lists: map[string]string{"holder": "1-2 0"}, change: pinsItself, want: "has the CPUs [1 2]"},
		"a holder has other memory":      {lists: map[string]string{"holder": "2-3 0-1"}, want: "memory nodes [0 1], but its claims have [0]"},
		"a bystander is on held CPUs":    {lists: map[string]string{"ordinary": "0-2 0-1"}, want: "ordinary of pod ns/pod: process 2 may run on the CPUs [2]"},
		"a member is on held CPUs":       {lists: map[string]string{"member": "3-5 0-1"}, want: "member of pod ns/pod: process 1 may run on the CPUs [3]"},
		"a member lacks part of a floor": {lists: map[string]string{"member": "5-6 0-1"}, want: "lacks the CPUs [4] of its pool"},
		"a member is outside its pool":   {lists: map[string]string{"member": "4-8 0-1"}, want: "shares the CPUs [8] with ordinary"},
		"a container has no process":     {change: func(s *Scene) { s.Processes = s.Processes[1:] }, want: "has no process"},
		"a claim has no status":          {change: func(s *Scene) { s.Claims[0].Status.Devices = nil }, want: "device numa0 has no status"},
		"a claim is missing":             {change: func(s *Scene) { s.Claims = nil }, want: "missing or not allocated"},
		"a CPU is held twice":            {change: func(s *Scene) { s.Claims = append(s.Claims, s.Claims[0]) }, want: "[2 3] are held twice"},
		"a status has a bad list": {
			change: func(s *Scene) { s.Claims[0].Status.Devices[0].Data.Raw = []byte(`{"cpus": "3-2"}`) }, want: `"3-2" is not a list`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t, test.lists)
			if test.change != nil {
				test.change(&s)
			}
			if err := s.Check(); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got the error %v, want %q", err, test.want)
			}
		})
	}
}

func TestSharesNoCodeWithTheDriver(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, "dranuma") {
			t.Errorf("the witness imports %s", path)
		}
	}
}
