package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	partitionFile = "cpuset.cpus.partition"
	exclusiveFile = "cpuset.cpus.exclusive"
)

// noPartitions returns nil if no cgroup is a partition, or lists exclusive CPUs.
func (n *node) noPartitions() error {
	return filepath.WalkDir(n.Paths.Cgroup, func(file string, _ fs.DirEntry, err error) error {
		want, relevant := map[string]string{partitionFile: "member", exclusiveFile: ""}[filepath.Base(file)]
		if err != nil || !relevant {
			return err
		}
		got, err := os.ReadFile(file)
		if strings.TrimSpace(string(got)) != want {
			return errors.Join(err, fmt.Errorf("%s is %q", file, got))
		}
		return err
	})
}

// awaitFence waits for a claim's request "main" to report a fence, and why.
func (n *node) awaitFence(claimName string, fence v1alpha1.Fence, reason string) {
	n.t.Helper()
	n.awaitReport(claimName, "main", func(r report) bool {
		return r.Fence == fence && strings.Contains(r.FenceReason, reason) && (reason == "") == (r.FenceReason == "")
	})
}

func TestPartitionLastsAsLongAsItsContainer(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		tier      v1alpha1.Tier
		driver    fakenode.CgroupDriver
		fence     v1alpha1.Fence
		partition string
	}{
		{v1alpha1.TierDedicated, fakenode.Systemd, v1alpha1.FencePartition, "root"},
		{v1alpha1.TierIsolated, fakenode.Cgroupfs, v1alpha1.FenceIsolatedPartition, "isolated"},
	} {
		t.Run(string(test.tier), func(t *testing.T) {
			t.Parallel()
			machine := &synthetic.Spec{Cores: 4, Threads: 2, Isolated: mask.Of(3, 7)}
			n := newNode(t, shared, fakenode.Options{Machine: machine, CgroupDriver: test.driver, PartitionFiles: true}).up()
			p, app := n.runClaim("app", claimOf(requestOf(test.tier, "main", amounts{"cpu": "2"})))
			must(t, has(app, files{partitionFile: test.partition})())
			for dir := app.Cgroup.Path; dir != "/"; dir = path.Dir(dir) {
				listed := n.read(filepath.Join(n.Paths.Cgroup, dir, exclusiveFile))
				equal(t, "the exclusive CPUs of "+dir, string(listed), app.FirstCPUs.String()+"\n")
			}
			n.awaitFence("app", test.fence, "")

			must(t, p.Exit(t.Context(), "app"))
			n.awaitFence("app", v1alpha1.FenceCPUSet, "no container runs")
			eventually(t, n.noPartitions)

			n.Daemon.Kill()
			must(t, has(n.start(p, "app"), files{partitionFile: test.partition})())
			n.up().awaitFence("app", test.fence, "")
			n.end(p)
			must(t, n.noPartitions())
		})
	}
}

func TestWeakerFenceIsReportedWithItsReason(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, reason string
		options      fakenode.Options
		nested       bool
	}{
		{name: "old kernel", reason: "before Linux 6.7"},
		{name: "nested", reason: "as in kind", options: fakenode.Options{PartitionFiles: true}, nested: true},
		{name: "turned off", reason: "turned off", options: fakenode.Options{PartitionFiles: true, DaemonArgs: []string{"--partitions=false"}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, test.options)
			if test.nested {
				n.write(n.Paths.Cgroup, partitionFile, "member\n")
			}
			neighbour := n.up().runOrdinary("neighbour")
			_, app := n.runHolder("app", amounts{"cpu": "2"})

			must(t, runsOn(neighbour, allCPUs.Minus(app.FirstCPUs))())
			n.awaitFence("app", v1alpha1.FenceCPUSet, test.reason)
			mentions(t, n.awaitEvent("app", v1alpha1.ReasonWeakFence), test.reason)
			n.awaitMetric(`dranuma_\w+\{.*reason="WeakFence".*\} [1-9]`)
			must(t, n.noPartitions())
		})
	}
}

func TestPartitionGivesWayWhileContainersShareItsCPUs(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true}).up()
	neighbour := n.runOrdinary("neighbour")
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p, first := n.run(pod("app", container("first", "app"), container("second", "app")))
	n.awaitFence("app", v1alpha1.FencePartition, "")

	equal(t, "the second container's CPUs", n.start(p, "second").FirstCPUs, first.FirstCPUs)
	must(t, n.noPartitions())
	must(t, runsOn(neighbour, allCPUs.Minus(first.FirstCPUs))())
	n.awaitFence("app", v1alpha1.FenceCPUSet, `"first" and "second" share CPUs`)

	must(t, p.Exit(t.Context(), "second"))
	n.awaitFence("app", v1alpha1.FencePartition, "")
	must(t, has(first, files{partitionFile: "root"})())
}
