package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// hostPartition makes the top-level cgroup /hostrt a partition with the given CPUs.
func (n *node) hostPartition(cpus string) (remove func()) {
	n.t.Helper()
	staged, dir := filepath.Join(n.Paths.Root, "hostrt"), filepath.Join(n.Paths.Cgroup, "hostrt")
	must(n.t, os.Mkdir(staged, 0o755))
	for name, value := range (files{"cpuset.cpus": cpus, "cpuset.cpus.exclusive": "", "cpuset.cpus.partition": "root"}) {
		must(n.t, os.WriteFile(filepath.Join(staged, name), []byte(value+"\n"), 0o644))
	}
	must(n.t, os.Rename(staged, dir))
	return func() { must(n.t, os.Rename(dir, staged)) }
}

// fourCores has the siblings n and n+4. The core of CPU 0 is reserved.
var fourCores = &synthetic.Spec{Cores: 4, Threads: 2}

func TestCPUsThatTheHostWithholdsGoToNoPodUntilTheyReturn(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: fourCores}).up()
	neighbour := n.runOrdinary("neighbour")

	remove := n.hostPartition("1,5")
	n.awaitOffer("cpu", 4)
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "CPUs 1,5", "/hostrt")
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	equal(t, "the holder's CPUs", app.FirstCPUs, mask.Of(2, 6))
	eventually(t, runsOn(neighbour, mask.Of(0, 3, 4, 7)))

	remove()
	n.awaitOffer("cpu", 6)
	n.awaitNoNodeWarning(v1alpha1.ReasonOfferAdjusted)
	eventually(t, runsOn(neighbour, mask.Of(0, 1, 3, 4, 5, 7)))

	kubepods := filepath.Join(n.Paths.Cgroup, "kubepods.slice", "cpuset.cpus")
	must(t, os.WriteFile(kubepods, []byte("1-3,5-7\n"), 0o644))
	n.awaitOffer("cpu", 4)
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "CPUs 0,4", "/kubepods.slice", "also reserving 1,5")

	must(t, os.WriteFile(kubepods, []byte("unreadable\n"), 0o644))
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "cannot tell", "CPUs 0,4")
	equal(t, "the CPUs on offer while the cgroups cannot be read", n.offered("cpu"), 4)
}

func TestClaimGetsNoCPUThatTheHostTookAfterTheLastScan(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: fourCores, DaemonArgs: []string{"--rescan-period=24h"}}).up()
	fits, late := n.allocate("fits", amounts{"cpu": "2"}), n.allocate("late", amounts{"cpu": "4"})

	remove := n.hostPartition("1,5")
	answers := n.prepare(fits, late)
	must(t, answers[0].Err)
	equal(t, "the CPUs of the claim that fits", n.reportedCPUs("fits", "main"), mask.Of(2, 6))
	refused(t, answers[1].Err, "which has 2 free", "CPUs 1,5", "/hostrt")

	remove()
	must(t, n.prepare(late)[0].Err)
}

func TestSlicesCommandLeavesOutWhatTheHostWithholds(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: fourCores})
	n.hostPartition("1,5")
	out, err := exec.Command(filepath.Join(workDir, "bin", "dranuma"), "slices", "--host-root", n.Paths.Root).CombinedOutput()
	must(t, err)
	mentions(t, string(out), "/hostrt", `value: "4"`)
}
