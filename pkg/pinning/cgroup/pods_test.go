package cgroup

import (
	"os"
	"slices"
	"testing"
)

func TestPodOf(t *testing.T) {
	const burstable = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_ab.slice"
	const kind = "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod12_ab.slice"
	for _, tc := range []struct{ name, path, wantPod, wantContainer string }{
		{"systemd", burstable + "/cri-containerd-9.scope", burstable, "cri-containerd-9.scope"},
		{"cgroupfs", "/kubepods/besteffort/pod12-ab/9", "/kubepods/besteffort/pod12-ab", "9"},
		{"the pod itself, under a cgroup root", kind, kind, ""},
		{"a container's own subtree cannot pose as a pod", "/kubepods/pod12-ab/9/kubepods/pod34/7", "/kubepods/pod12-ab", "9"},
		{"a QoS class is no pod", "/kubepods.slice/kubepods-burstable.slice", "", ""},
		{"a service is no pod", "/system.slice/podman.service", "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pod, container, ok := PodOf(tc.path)
			if ok != (tc.wantPod != "") || pod.Path != tc.wantPod || container != tc.wantContainer || ok && pod.UID != "12-ab" {
				t.Errorf("got %+v, %q, %t", pod, container, ok)
			}
		})
	}
}

func TestPodsLeavesOutThoseOfNestedNodes(t *testing.T) {
	tree := At(t.TempDir())
	for _, path := range []string{"/kubepods/poda/9/podx", "/kubepods/burstable/podb", "/system.slice/docker-1.scope/kubepods/podc"} {
		if err := os.MkdirAll(tree.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	want := []Pod{{"a", "/kubepods/poda"}, {"b", "/kubepods/burstable/podb"}}
	if got, err := tree.Pods(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestPathOfParent(t *testing.T) {
	for parent, want := range map[string]string{
		"kubepods-burstable-pod12_ab.slice":       "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_ab.slice",
		"kubelet-kubepods-pod12_ab.slice":         "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod12_ab.slice",
		"/kubepods.slice/kubepods-pod12_ab.slice": "/kubepods.slice/kubepods-pod12_ab.slice",
		"/kubepods/pod12-ab":                      "/kubepods/pod12-ab",
	} {
		if got := PathOfParent(parent); got != want {
			t.Errorf("%s: got %s, want %s", parent, got, want)
		}
	}
}
