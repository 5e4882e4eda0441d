package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestEachContainerGetsTheRequestsItNames(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	n.createClaim("shared", request("main", amounts{"cpu": "4"}), request("proxy", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(podWithInit("shared",
		[]corev1.Container{sidecar(container("logs")), container("init", "shared/main"), sidecar(container("proxy", "shared/proxy"))},
		container("app", "shared/main"), container("both", "shared"), container("metrics"))))
	mainCPUs, proxyCPUs := n.reportedCPUs("shared", "main"), n.reportedCPUs("shared", "proxy")
	held := mainCPUs.Union(proxyCPUs)
	equal(t, "number of held CPUs", held.Len(), 6)

	logs := n.start(p, "logs")
	equal(t, "first CPUs of logs", logs.FirstCPUs, allCPUs.Minus(held))
	equal(t, "first CPUs of init", n.start(p, "init").FirstCPUs, mainCPUs)
	must(t, p.Exit(t.Context(), "init"))
	for _, next := range []struct {
		name string
		want mask.Set
	}{{"proxy", proxyCPUs}, {"app", mainCPUs}, {"both", held}, {"metrics", allCPUs.Minus(held)}} {
		equal(t, "first CPUs of "+next.name, n.start(p, next.name).FirstCPUs, next.want)
		must(t, runsOn(logs, allCPUs.Minus(held))())
	}

	n.end(p)
	eventually(t, runsOn(neighbour, allCPUs))
}

func TestSidecarFollowsTheUnclaimedCPUs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p, app := n.run(pod("app", container("app", "app"), container("logs")))
	logs := n.start(p, "logs")

	other, otherApp := n.runHolder("other", amounts{"cpu": "4"})
	must(t, runsOn(logs, allCPUs.Minus(app.FirstCPUs).Minus(otherApp.FirstCPUs))())
	n.end(other)
	eventually(t, runsOn(logs, allCPUs.Minus(app.FirstCPUs)))
}

func TestContainerGetsTheUnionOfItsClaims(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	n.createClaim("large", request("main", amounts{"cpu": "7", "memory": "1Gi", "hugepages2Mi": "8Mi"}))
	n.createClaim("small", request("main", amounts{"cpu": "2", "memory": "1Gi", "hugepages2Mi": "4Mi"}))
	p, app := n.run(pod("app", container("app", "large", "small")))

	equal(t, "number of CPUs", app.FirstCPUs.Len(), 9)
	equal(t, "DRANUMA_CPUS", app.Env("DRANUMA_CPUS"), app.FirstCPUs.String())
	equal(t, "DRANUMA_MEMS", app.Env("DRANUMA_MEMS"), "0-1")
	equal(t, "DRA_CPUSET_<uid>", app.Env("DRA_CPUSET_"+string(p.Claims["small"].UID)), n.reportedCPUs("small", "main").String())
	must(t, has(app, hugetlb(12))())
}

func TestSecondPodIsRefusedUntilTheOwnerIsGone(t *testing.T) {
	t.Parallel()
	for name, daemonDown := range map[string]bool{"by NRI": false, "by the hook alone": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			owner, ownerApp := n.runHolder("owner", amounts{"cpu": "2"})
			successor := n.admit(n.schedule(pod("successor", container("app", "owner"))))
			if daemonDown {
				n.Daemon.Kill()
			}
			inUse := "in use by pod " + n.Name + "/owner"
			if daemonDown && runtimeOf(t) == fakenode.CRIO {
				inUse = "createRuntime hook" // crun discards the hook's message.
			}

			_, err := successor.Start(t.Context(), "app")
			refused(t, err, inUse)
			if !daemonDown {
				mentions(t, n.awaitEvent("owner", v1alpha1.ReasonClaimInUse), inUse)
			}
			// A container that is about to restart has not given its claim up.
			must(t, owner.Exit(t.Context(), "app"))
			_, err = successor.Start(t.Context(), "app")
			refused(t, err, inUse)

			n.end(owner)
			equal(t, "the successor's first CPUs", n.start(successor, "app").FirstCPUs, ownerApp.FirstCPUs)
		})
	}
}

func TestPodGainsNothingBySettingTheDriversVariables(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	holder, app := n.runHolder("holder", amounts{"cpu": "4", "memory": "1Gi"})
	unclaimed := allCPUs.Minus(app.FirstCPUs)
	withVariables := func(c corev1.Container, value string) corev1.Container {
		for _, name := range []string{"DRANUMA_CPUS", "DRANUMA_MEMS", "DRA_CPUSET_" + string(holder.Claims["holder"].UID)} {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		}
		return c
	}

	_, copied := n.run(pod("copied", withVariables(container("app"), app.FirstCPUs.String())))
	_, malformed := n.run(pod("malformed", withVariables(container("app"), "9-1,,x")))
	equal(t, "first CPUs with copied values", copied.FirstCPUs, unclaimed)
	equal(t, "first CPUs with malformed values", malformed.FirstCPUs, unclaimed)

	// A daemon that starts is shown the variables of every running container.
	n.Daemon.Kill()
	n.up()
	n.createClaim("greedy", request("main", amounts{"cpu": "2"}))
	_, greedy := n.run(pod("greedy", withVariables(container("app", "greedy"), allCPUs.String())))
	equal(t, "first CPUs of a holder that asks for all", greedy.FirstCPUs, n.reportedCPUs("greedy", "main"))
	equal(t, "its DRANUMA_CPUS", greedy.Env("DRANUMA_CPUS"), greedy.FirstCPUs.String())
	must(t, runsOn(copied, unclaimed.Minus(greedy.FirstCPUs))())
	must(t, runsOn(app, app.FirstCPUs)())
}

// The kubelet neither unprepares nor prepares when a claim passes from a pod
// that was deleted by force to its successor, but the scheduler allocates anew.
func TestClaimThatIsAllocatedAgainWithoutAPrepareKeepsItsCPUsAndItsStatus(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	old, before := n.runHolder("shared", amounts{"cpu": "2", "memory": "1Gi"})
	n.deletePod("shared")
	n.awaitDeallocation("shared")
	successor := n.admit(n.schedule(pod("successor", container("app", "shared"))))
	must(t, old.Terminate(t.Context()))

	equal(t, "the successor's CPUs", n.start(successor, "app").FirstCPUs, before.FirstCPUs)
	got := n.awaitReport("shared", "main", func(r report) bool { return r.Owner == "successor" })
	equal(t, "the reported CPUs", got.CPUs, before.FirstCPUs.String())
}
