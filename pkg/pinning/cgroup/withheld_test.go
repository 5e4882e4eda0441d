package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// treeOf returns a tree that has the given files, by their paths from the root cgroup.
func treeOf(t *testing.T, files map[string]string) Tree {
	t.Helper()
	tree := At(t.TempDir())
	for name, content := range files {
		file := tree.Dir(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content+"\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return tree
}

func TestWithheldNamesTheCgroupThatHasTheCPUs(t *testing.T) {
	for _, tc := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"the driver's own partition withholds nothing", map[string]string{
			"cpuset.cpus.effective": "0-1,4-7", "kubepods/cpuset.cpus": "0-7", "kubepods/cpuset.cpus.exclusive": "2-3",
			"kubepods/poda/cpuset.cpus.exclusive": "2-3", "kubepods/poda/app/cpuset.cpus.exclusive": "2-3",
			"kubepods/poda/app/cpuset.cpus.partition": "root",
		}, "[]"},
		{"nor does a service's cpuset, or an invalid partition", map[string]string{
			"kubepods/cpuset.cpus": "", "system.slice/cpuset.cpus": "0-1",
			"rt/cpuset.cpus": "2-3", "rt/cpuset.cpus.partition": "root invalid (Parent unable to distribute cpu downstream)",
		}, "[]"},
		{"a partition beside kubepods", map[string]string{
			"kubepods/cpuset.cpus": "", "rt/cpuset.cpus": "2-3,9", "rt/cpuset.cpus.partition": "isolated",
		}, "[CPUs 2-3 belong to the partition of cgroup /rt]"},
		{"a partition further down", map[string]string{
			"kubepods/cpuset.cpus": "", "vms/cpuset.cpus.exclusive": "4-7",
			"vms/one/cpuset.cpus": "0-7", "vms/one/cpuset.cpus.exclusive": "4-5", "vms/one/cpuset.cpus.partition": "root",
		}, "[CPUs 4-5 belong to the partition of cgroup /vms/one]"},
		{"the cpuset of kubepods", map[string]string{"kubepods.slice/cpuset.cpus": "0-1,4-7"},
			"[CPUs 2-3 are outside the cpuset of cgroup /kubepods.slice]"},
		{"a cpuset without a usable CPU is ignored, as the kernel does", map[string]string{"kubepods/cpuset.cpus": "9"}, "[]"},
		{"a partition above kubepods has its CPUs for the pods", map[string]string{
			"k8s/cpuset.cpus": "2-7", "k8s/cpuset.cpus.partition": "root", "k8s/kubepods/cpuset.cpus": "",
			"k8s/rt/cpuset.cpus": "7", "k8s/rt/cpuset.cpus.partition": "root",
		}, "[CPUs 0-1 are outside the cpuset of cgroup /k8s CPUs 7 belong to the partition of cgroup /k8s/rt]"},
		{"the host of a node that runs in a container", map[string]string{
			"cpuset.cpus.partition": "member", "cpuset.cpus.effective": "0-3", "kubepods/cpuset.cpus": "0-7",
		}, "[CPUs 4-7 are outside the cpuset of cgroup /]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got, err := treeOf(t, tc.files).Withheld(mask.Range(0, 7)); err != nil || fmt.Sprint(got) != tc.want {
				t.Errorf("got %v (error %v), want %s", got, err, tc.want)
			}
		})
	}
}

func TestWithheldSaysWhatItCannotRead(t *testing.T) {
	if got, err := treeOf(t, map[string]string{"kubepods/cpuset.cpus": "?"}).Withheld(mask.Range(0, 7)); err == nil {
		t.Errorf("got %v and no error", got)
	}
}
