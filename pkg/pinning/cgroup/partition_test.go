package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

func TestPartitionThatDoesNotReadBackLeavesNoTrace(t *testing.T) {
	tree := At(t.TempDir())
	const container = "/kubepods/pod/app"
	// The CPUs above the pod are those of another pod's partition.
	before := map[string]string{"/kubepods": "6-7", "/kubepods/pod": "", container: ""}
	err := os.MkdirAll(tree.Dir(container), 0o700)
	for path, cpus := range before {
		err = errors.Join(err, os.WriteFile(filepath.Join(tree.Dir(path), fileExclusive), []byte(cpus+"\n"), 0o600))
	}
	// Like the kernel's file, /dev/null accepts any write and then reads differently.
	if err := errors.Join(err, os.Symlink(os.DevNull, filepath.Join(tree.Dir(container), FilePartition))); err != nil {
		t.Fatal(err)
	}

	if err := tree.MakePartition(container, desired.PartitionRoot, mask.Of(2, 3)); err == nil || !strings.Contains(err.Error(), "it reads") {
		t.Errorf("got %v, want what the file reads", err)
	}
	for path, want := range before {
		if got, err := tree.Exclusive(path); err != nil || got.String() != want {
			t.Errorf("%s lists %q (%v), want %q", path, got, err, want)
		}
	}
}

func TestRefusedPartitionNamesTheAncestorThatListsNoCPUs(t *testing.T) {
	const container = "/kubepods/burstable/pod/app"
	// What the cgroup of the QoS class passes down is empty before Linux 6.11.
	for passed, wantNamed := range map[string]bool{"": true, "2-3": false} {
		tree := treeOf(t, map[string]string{
			"kubepods/cpuset.cpus": "0-7", "kubepods/cpuset.cpus.exclusive": "", "kubepods/cpuset.cpus.exclusive.effective": "2-3",
			"kubepods/burstable/cpuset.cpus": "", "kubepods/burstable/cpuset.cpus.exclusive": "",
			"kubepods/burstable/cpuset.cpus.exclusive.effective": passed,
			"kubepods/burstable/pod/cpuset.cpus.exclusive":       "", container + "/cpuset.cpus.exclusive": "",
		})
		if err := os.Symlink(os.DevNull, filepath.Join(tree.Dir(container), FilePartition)); err != nil {
			t.Fatal(err)
		}
		err := tree.MakePartition(container, desired.PartitionRoot, mask.Of(2, 3))
		if err == nil || strings.Contains(err.Error(), "cgroup /kubepods/burstable lists no CPUs") != wantNamed {
			t.Errorf("with %q passed down: %v", passed, err)
		}
	}
}
