//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
)

// releasedCommits are the releases that users may upgrade from. Add each new one.
var releasedCommits = []string{
	"fd45df1f47a84cc6996d600eb8693e236bce6528",
}

const (
	installedHook = "/var/lib/kubelet/plugins/dra.numa/bin/dranuma-hook"
	ledgerDir     = "/var/lib/kubelet/plugins/dra.numa/claims"

	// fixedPool cannot grow, so that load on the node is no reason for CPUs to move.
	fixedPool = `--set-json=nodeConfig.pools=[{"name": "web", "cpusPerNUMANode": 2}]`

	// placementFiles are the cgroup files that an upgrade must leave as they are.
	placementFiles = "cpuset.cpus.effective cpuset.mems.effective cpuset.cpus.partition " +
		"cpuset.cpus.exclusive.effective cpu.max cpu.weight memory.max hugetlb.2MB.max hugetlb.2MB.rsvd.max"
)

// The pods that run through the upgrade. The first two have a claim of their own name.
const (
	exclusivePod = "exclusive"
	poolPod      = "pool-member"
	ordinaryPod  = "ordinary"
)

// laterStatusFields matches the fields of a claim's status that a release may not have written.
var laterStatusFields = regexp.MustCompile(`,"effective(CPUs|Mems)":"[^"]*"`)

var upgradedPods = []string{exclusivePod, poolPod, ordinaryPod}

func TestUpgradeFromAReleaseMovesNothing(t *testing.T) {
	onlyInFull(t, "TestRestartedContainerGetsTheSameCPUs")
	for _, commit := range releasedCommits {
		t.Run(commit[:7], func(t *testing.T) { testUpgradeFrom(t, commit) })
	}
}

func testUpgradeFrom(t *testing.T, commit string) {
	released, err := testbed.BuildCommit(t.Context(), commit)
	must(t, err)
	// No image that a kept cluster has from an earlier run can have this version.
	version := "upgraded-" + strconv.FormatInt(time.Now().Unix(), 10)
	checkout, err := testbed.BuildCheckout(t.Context(), version)
	must(t, err)

	// The release must find none of the checkout's files, least of all its hook.
	t.Cleanup(func() { restoreDriver(t) })
	retireDriver(t)
	must(t, cluster.UninstallDriver(t.Context()))
	must(t, cluster.Install(t.Context(), released, fixedPool))
	equal(t, "the daemon's image before the upgrade", daemonPod(t).Spec.Containers[0].Image, released.Image)

	ns := newNamespace(t)
	ns.tamper(t, "the released daemon, which takes a pod's start or end for drift")
	held, pool := ns.startUpgradedPods(t)
	before, containers := ns.placements(t), ns.containerIDs(t)

	must(t, cluster.UpgradeTo(t.Context(), checkout))
	ns.forbidDrift(t)
	t.Run("the daemon and the hook are the new ones", func(t *testing.T) {
		daemon := daemonPod(t)
		running, err := cluster.Exec(t.Context(), daemon, daemonName, "dranuma", "--version")
		must(t, err)
		equal(t, "the daemon", strings.TrimSpace(running), "dranuma version "+version)
		equal(t, "restarts of the daemon", containerStatus(daemon, daemonName).RestartCount, 0)
		equal(t, "the hook", onNode(t, installedHook+" --version"), "dranuma-hook version "+version)
	})
	t.Run("the upgrade moves and restarts nothing", func(t *testing.T) {
		must(t, ns.checkPlacements(t, before))
		must(t, checkDoctor(t, 2))
		equal(t, "containers", ns.containerIDs(t), containers)
	})
	t.Run("restarted containers get what they had", func(t *testing.T) {
		restarted := ns.restartContainers(t, upgradedPods...)
		equal(t, "the holder's CPUs at its start", startingCPUs(t, restarted[exclusivePod], app), held)
		equal(t, "the pool member's CPUs at its start", startingCPUs(t, restarted[poolPod], app), pool)
		// A claim's status follows a container's start with a delay.
		eventually(t, func() error { return ns.checkPlacements(t, before) })
		must(t, checkDoctor(t, 2))
	})
	t.Run("a new claim gets other CPUs", func(t *testing.T) {
		// Were the holder's CPUs thought free, they would be the first choice again.
		ns.createHolder(t, "next", amounts{"cpu": "2"})
		next := startingCPUs(t, ns.awaitPod(t, "next"), app)
		equal(t, "CPUs", next.Len(), 2)
		equal(t, "overlap", next.Intersect(held.Union(pool)), mask.Set{})
		ns.deletePod(t, "next")
	})
	t.Run("the holders leave nothing behind", func(t *testing.T) {
		ns.deletePod(t, exclusivePod)
		ns.deletePod(t, poolPod)
		equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
		equal(t, "CPUs of the root cgroup", rootCgroup.cpus(t), allCPUs)
		equal(t, "records and CDI specs", onNode(t, "find "+ledgerDir+" /var/run/cdi -type f"), "")
		ordinary := cgroupOf(t, ns.awaitPod(t, ordinaryPod), app)
		equal(t, "released CPUs that the ordinary pod has", ordinary.cpus(t).Intersect(held), held)
		ns.tamper(t, "the driver's retirement, which clears the pods' cpusets")
		// The namespace's cleanup waits for slices, which a retired driver does not publish.
		defer restoreDriver(t)
		retireDriver(t)
		equal(t, "the ordinary pod's CPUs without the driver", ordinary.cpus(t), allCPUs)
	})
}

// startUpgradedPods starts upgradedPods, and returns the CPUs of the holder and of the
// pool once the driver has done all that it does for them. It checks that each pod has
// what it asked for, since a placement that was never made could not move either.
func (n namespace) startUpgradedPods(t *testing.T) (held, pool mask.Set) {
	t.Helper()
	n.createHolder(t, exclusivePod, amounts{"cpu": "2", "memory": "128Mi", "hugepages2Mi": "64Mi"})
	n.createClaim(t, poolPod, amounts{"cpu": "1500m"}, func(claim *resourceapi.DeviceClaim) {
		claim.Requests[0].Exactly.DeviceClassName = "web.pool.dra.numa"
	})
	n.createPod(t, poolPod, withClaim(poolPod))
	n.createPod(t, ordinaryPod)
	holder, member, ordinary := n.awaitPod(t, exclusivePod), n.awaitPod(t, poolPod), n.awaitPod(t, ordinaryPod)
	awaitFence(t, holder, v1alpha1.FencePartition, "")
	awaitOwner(t, holder)
	awaitOwner(t, member)
	eventually(t, func() error { return checkDoctor(t, 2) })

	held, pool = startingCPUs(t, holder, app), startingCPUs(t, member, app)
	container := cgroupOf(t, holder, app)
	checkPartition(t, container, "root", held)
	equal(t, "sizes of the claim and the pool", [2]int{held.Len(), pool.Len()}, [2]int{2, 2})
	equal(t, "the holder's NUMA node", container.read(t, "cpuset.mems.effective"), nodesOf(held).String())
	equal(t, "the holder's hugepage limits", container.hugepageLimits(t), claimedHugepages)
	taken := cgroupOf(t, ordinary, app).cpus(t).Intersect(held.Union(pool))
	equal(t, "CPUs of the claim or the pool that the ordinary pod has", taken, mask.Set{})
	return held, pool
}

// awaitOwner waits for the status of a pod's claim to name the pod.
func awaitOwner(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	eventually(t, func() error {
		if owner := deviceStatusOf(t, pod).Owner; owner != pod.Name {
			return fmt.Errorf("the claim's owner is %q, want %q", owner, pod.Name)
		}
		return nil
	})
}

// placements returns a line for each thing that must not move: the placementFiles of
// upgradedPods and of their containers, the claims' status, and the ledger's records.
func (n namespace) placements(t *testing.T) (lines []string) {
	t.Helper()
	add := func(prefix, text string) {
		for line := range strings.SplitSeq(text, "\n") {
			lines = append(lines, prefix+" "+line)
		}
	}
	for _, name := range upgradedPods {
		pod := n.awaitPod(t, name)
		container := cgroupOf(t, pod, app)
		add(name+" container", onNode(t, fmt.Sprintf("cd '%s'; grep '' %s", container, placementFiles)))
		add(name+" pod", onNode(t, fmt.Sprintf("cd '%s'; grep '' %s", container.parent(), placementFiles)))
		if len(pod.Spec.ResourceClaims) > 0 {
			status, err := json.Marshal(placementOf(t, pod).claim.Status)
			must(t, err)
			add(name+" claim", laterStatusFields.ReplaceAllString(string(status), ""))
		}
	}
	add("ledger", onNode(t, "cd "+ledgerDir+"; grep '' *"))
	return lines
}

// checkPlacements returns an error that shows how the placements differ from before.
func (n namespace) checkPlacements(t *testing.T, before []string) error {
	t.Helper()
	if diff := cmp.Diff(before, n.placements(t)); diff != "" {
		return fmt.Errorf("placements have changed (-before +now):\n%s", diff)
	}
	return nil
}

// containerIDs lists the containers of upgradedPods.
func (n namespace) containerIDs(t *testing.T) (ids string) {
	t.Helper()
	for _, name := range upgradedPods {
		ids += fmt.Sprintln(name, containerStatus(n.awaitPod(t, name), app).ContainerID)
	}
	return ids
}

// restartContainers kills the container of each pod, and returns the pods by name once
// the kubelet has replaced the containers. Each must start at the first attempt.
func (n namespace) restartContainers(t *testing.T, names ...string) map[string]*corev1.Pod {
	t.Helper()
	pods := map[string]*corev1.Pod{}
	for _, name := range names {
		pods[name] = n.awaitPod(t, name)
		cgroupOf(t, pods[name], app).kill(t)
	}
	for name, old := range pods {
		pods[name] = n.awaitRestart(t, old)
		attempts := containerStatus(pods[name], app).RestartCount - containerStatus(old, app).RestartCount
		equal(t, "attempts to start "+name, attempts, 1)
	}
	return pods
}
