package cgroup

import (
	"fmt"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

func TestHugepagesAreLocatedOnlyAsFarAsTheCountsAddUp(t *testing.T) {
	for stat, want := range map[string]string{
		"total=8 N0=2 N250=6":                  "8 map[0:2 250:6] <nil>",
		"total=2 N0=2 N1=0":                    "8 map[0:2 1:0] <nil>",
		"total=10 N0=10 N1=0":                  "8 map[] <nil>",
		"total=0 N0=18446744073707454464 N1=2": "8 map[] <nil>",
		"":                                     "8 map[] <nil>",
	} {
		files := map[string]string{"hugetlb.2MB.current": "8"}
		if stat != "" {
			files["hugetlb.2MB.numa_stat"] = stat
		}
		total, located, err := treeOf(t, files).Hugepages("/", hugepage.Size2Mi)
		if got := fmt.Sprint(total, located, err); got != want {
			t.Errorf("%q: got %s, want %s", stat, got, want)
		}
	}
}

func TestMemoryByNUMANodeLeavesOutThePageCache(t *testing.T) {
	tree := treeOf(t, map[string]string{"memory.numa_stat": "anon N0=1000 N1=5\nactive_anon N0=1000 N1=5\nfile N0=3024 N1=0\nunevictable N0=24 N1=0"})
	if got, err := tree.MemoryByNUMANode("/"); fmt.Sprint(got, err) != "map[0:1024 1:5] <nil>" {
		t.Errorf("got %v and error %v", got, err)
	}
	if _, err := treeOf(t, map[string]string{"memory.numa_stat": "active_anon N0=many"}).MemoryByNUMANode("/"); err == nil {
		t.Error("a damaged file gave no error")
	}
}
