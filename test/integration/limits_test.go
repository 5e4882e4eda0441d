package integration

import (
	"fmt"
	"path"
	"slices"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// hugetlbfsMounts returns where a container has a hugetlbfs.
func hugetlbfsMounts(c *fakenode.Container) (destinations []string) {
	for _, mount := range c.Spec.Mounts {
		if mount.Type == "hugetlbfs" {
			destinations = append(destinations, path.Clean(mount.Destination))
		}
	}
	return destinations
}

func TestHugetlbLimitsAreRaisedOnContainerAndPod(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("pages", request("a", amounts{"hugepages2Mi": "64Mi"}), request("b", amounts{"hugepages2Mi": "15Mi"}))
	p := n.admit(n.schedule(pod("pages", container("a", "pages/a"), container("also-a", "pages/a"), container("b", "pages/b"), container("none"))))

	a := n.start(p, "a")
	must(t, has(a, hugetlb(64))())
	must(t, has(n.start(p, "also-a"), hugetlb(64))())
	must(t, has(n.start(p, "b"), hugetlb(16))())
	must(t, has(n.start(p, "none"), hugetlb(0))())
	must(t, has(p.Cgroup, hugetlb(64+16))())
	equal(t, "first CPUs without a cpu request", a.FirstCPUs, allCPUs)

	i := slices.IndexFunc(a.Spec.Mounts, func(m oci.Mount) bool { return path.Clean(m.Destination) == "/run/dranuma/hugepages-2Mi" })
	if i < 0 {
		t.Fatalf("no hugetlbfs among the mounts %+v", a.Spec.Mounts)
	}
	mentions(t, fmt.Sprint(a.Spec.Mounts[i]), "hugetlbfs", "pagesize=2M")

	n.restart(p, "a")
	must(t, has(p.Cgroup, hugetlb(64+16))())
}

func TestQuotaIsLiftedForTheHolderAndKeptForItsSidecar(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p, app := n.run(pod("app", limited(container("app", "app"), "2", "1Gi"), limited(container("logs"), "500m", "64Mi")))
	logs := n.start(p, "logs")

	must(t, has(app, files{"cpu.max": "max"})())
	must(t, has(p.Cgroup, files{"cpu.max": "max"})())
	must(t, has(logs, files{"cpu.max": "50000"})())
	// systemd would put a quota that stayed in the spec back.
	if quota := app.Spec.Linux.Resources.CPU.Quota; quota != nil && *quota > 0 {
		t.Errorf("the OCI spec keeps a quota of %d", *quota)
	}
}

func TestContainerKeepsItsOwnLimitsWithoutExclusiveCPUs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"memory": "1Gi"}))
	p, app := n.run(pod("app", limited(container("app", "app"), "500m", "512Mi")))

	own := files{"cpu.max": "50000", "memory.max": fmt.Sprint(512 << 20)}
	must(t, has(app, own)())
	must(t, has(p.Cgroup, own)())
	equal(t, "number of NUMA nodes", app.FirstMems.Len(), 1)
}

func TestClaimedMemoryIsNotSwapped(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"memory": "1Gi"}), request("cpus", amounts{"cpu": "2"}))
	p, app := n.run(pod("app", container("app", "app/main"), container("worker", "app/cpus"), container("logs")))
	noSwap, swap := files{"memory.swap.max": "0"}, files{"memory.swap.max": "max"}

	must(t, has(app, noSwap)())
	must(t, has(n.start(p, "worker"), swap)())
	must(t, has(n.start(p, "logs"), swap)())
	n.Daemon.Kill()
	must(t, has(n.restart(p, "app"), noSwap)())
}
