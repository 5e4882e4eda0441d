package pinning_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
)

// In each case pod "a" has started with a claim, and pods "a" and "b" each have the mount point of a shared hugetlbfs.
func TestASharedHugetlbfsLivesAsLongAsItsPod(t *testing.T) {
	for _, tc := range []struct {
		name string
		act  func(host)
		want []string
	}{
		{"a container's restart keeps it", func(h host) {
			h.Remove("poda/app")
			h.Must(h.Tidy(h.t.Context()))
			h.Must(h.Start("a", "again", cpus23))
		}, []string{"a", "b"}},
		{"the end of the claim frees it", func(h host) {
			h.Stop("poda/app")
			h.Must(h.Release(h.t.Context(), "cpus23"))
		}, []string{"b"}},
		{"the end of the claim frees it although the pod's entry is damaged", func(h host) {
			h.DamageEntry("a")
			h.Stop("poda")
			h.Must(h.Release(h.t.Context(), "cpus23"))
		}, []string{"b"}},
		{"a pod that takes the claim over frees it", func(h host) {
			h.Stop("poda", "poda/app")
			h.Must(h.Start("b", "app", cpus23))
		}, []string{"b"}},
		{"it is freed once the pod is gone, even without an entry", func(h host) {
			h.Remove("podb")
			h.Must(h.Tidy(h.t.Context()))
		}, []string{"a"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withoutPartitions)
			h.Must(h.Start("a", "app", cpus23))
			for _, pod := range []string{"a", "b"} {
				h.Must(os.MkdirAll(filepath.Join(h.RunDir, "hugetlbfs", pod, "2Mi-0"), 0o700))
			}
			tc.act(h)
			if got, err := hugetlbfs.At(h.RunDir).PodUIDs(); err != nil || !slices.Equal(got, tc.want) {
				t.Errorf("pods %q have a shared hugetlbfs (error %v), want %q", got, err, tc.want)
			}
		})
	}
}
