package integration

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// webRequest asks for CPU of the pool "web", whose class the test makes.
func (n *node) webRequest(cpu string) resourceapi.DeviceRequest {
	r := request("main", amounts{"cpu": cpu})
	r.Exactly.DeviceClassName = n.Name
	return r
}

func TestPoolIsClosedToOthersAndSharedByWeight(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	n.configure("pools: [{name: web, cpusPerNUMANode: 2, numaNodes: 0}]")
	n.up()
	_, err := n.cluster.Client.ResourceV1().DeviceClasses().Create(t.Context(), &resourceapi.DeviceClass{
		Name: n.Name,
		Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{
			CEL: &resourceapi.CELDeviceSelector{Expression: `device.driver == "dra.numa" && device.attributes["dra.numa"].pool == "web"`},
		}}},
	}, metav1.CreateOptions{})
	must(t, err)
	ordinary := n.runOrdinary("ordinary")

	n.createClaim("small", n.webRequest("500m"))
	p, small := n.run(pod("small", limited(container("app", "small"), "500m", "64Mi"), container("sidecar")))
	floor := small.FirstCPUs
	equal(t, "the pool's size", floor.Len(), 2)
	equal(t, "the ordinary pod's CPUs", ordinary.FirstCPUs, allCPUs.Minus(floor))
	equal(t, "the sidecar's CPUs", n.start(p, "sidecar").FirstCPUs, allCPUs.Minus(floor))
	must(t, has(small, files{"cpu.weight": "20", "cpu.max": "50000"})())
	// For the sidecar's sake, the pod keeps the larger weight that the kubelet gave it.
	must(t, has(p.Cgroup, files{"cpu.weight": "100"})())
	n.awaitReport("small", "main", func(r report) bool { return r.PoolCPUs == floor.String() && r.CPUs == "" })

	n.createClaim("mixed", request("own", amounts{"cpu": "2"}), n.webRequest("1"))
	p, mixed := n.run(pod("mixed", limited(container("app", "mixed"), "3", "64Mi")))
	own := n.reportedCPUs("mixed", "own")
	equal(t, "the mixed container's CPUs", mixed.FirstCPUs, own.Union(floor))
	equal(t, v1alpha1.EnvCPUs, mixed.Env(v1alpha1.EnvCPUs), own.String())
	equal(t, v1alpha1.EnvPoolCPUs, mixed.Env(v1alpha1.EnvPoolCPUs), floor.String())
	must(t, has(mixed, files{"cpu.max": "max"})())
	must(t, has(p.Cgroup, files{"cpu.weight": "120"})())

	n.Daemon.Kill()
	equal(t, "its CPUs without the daemon", n.restart(p, "app").FirstCPUs, own.Union(floor))
}

func TestNodeAgentsStayOnTheReservedCPUs(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	rule := func(namespace string) string {
		return "reserved: {cpus: '0,8'}\nnodeAgents: [{namespace: " + namespace + ", matchLabels: {app: agent}}]"
	}
	n.configure(rule(n.Name))
	n.up()
	object, reserved := pod("agent", container("agent")), mask.Of(0, 8)
	object.Labels = map[string]string{"app": "agent"}
	_, agent := n.run(object)
	equal(t, "the agent's first CPUs", agent.FirstCPUs, reserved)
	other := n.runOrdinary("other")
	equal(t, "another pod's", other.FirstCPUs, allCPUs)

	n.crash()
	_, holder := n.runHolder("holder", amounts{"cpu": "2"})
	eventually(t, runsOn(other, allCPUs.Minus(holder.FirstCPUs)))
	must(t, runsOn(agent, reserved)())

	// The label alone is the author's word.
	n.configure(rule("kube-system"))
	eventually(t, runsOn(agent, allCPUs.Minus(holder.FirstCPUs)))
}

func TestGroupsGetDifferentCachesWherePossible(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: &synthetic.Spec{Sockets: 1, Cores: 8, CoresPerL3: 4, Threads: 2}}).up()
	cacheOf := func(name, cpus, config string) mask.Set {
		claim := claimOf(request("main", amounts{"cpu": cpus}))
		claim.Config = []resourceapi.DeviceClaimConfiguration{claimConfig(config)}
		_, app := n.runClaim(name, claim)
		return n.sysfsList("cpu/cpu%d/cache/index3/shared_cpu_list", app.FirstCPUs.First())
	}
	quiet := cacheOf("quiet", "2", `"group": "quiet", "awayFrom": ["noisy"]`)
	n.crash()
	disjoint(t, "the caches of the groups", quiet, cacheOf("noisy", "2", `"group": "noisy"`))
	cacheOf("large", "8", `"awayFrom": ["quiet"]`)
	mentions(t, n.awaitWarning("large", v1alpha1.ReasonPlacementNotIdeal), "a group that it should be away from")
}
