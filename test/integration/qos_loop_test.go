package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const qosPeriod = 150 * time.Millisecond

// loadedNode returns a running node whose counters advance. Without a machine it has
// one NUMA node of 8 CPUs.
func loadedNode(t *testing.T, machine *synthetic.Spec, config string) (*node, *fakenode.Load) {
	t.Helper()
	if machine == nil {
		machine = &synthetic.Spec{Cores: 8}
	}
	n := newNode(t, shared, fakenode.Options{Machine: machine, Config: nodeConfig(config), DaemonArgs: []string{"--qos-period=" + qosPeriod.String()}})
	load := n.StartLoad()
	t.Cleanup(func() { must(t, load.Stop()) })
	return n.up(), load
}

// runFraction runs a pod with half a CPU of a tier, through a class of its own.
func (n *node) runFraction(name string, tier v1alpha1.Tier) (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	r := request("main", amounts{"cpu": "500m"})
	r.Exactly.DeviceClassName = n.Name + "-" + name
	_, err := n.cluster.Client.ResourceV1().DeviceClasses().Create(n.t.Context(), &resourceapi.DeviceClass{
		Name: r.Exactly.DeviceClassName,
		Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
			Expression: fmt.Sprintf(`device.driver == "dra.numa" && device.attributes["dra.numa"].tier == %q`, tier),
		}}}},
	}, metav1.CreateOptions{})
	must(n.t, err)
	return n.runClaim(name, claimOf(r))
}

func isSqueezed(r report) bool { return r.warns(v1alpha1.ReasonSqueezed) }

func TestPoolBorrowsUnderLoadAndGivesBack(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "pools: [{name: web, cpusPerNUMANode: 1, maxCPUsPerNUMANode: 7}]")
	ordinary := n.runOrdinary("ordinary")
	_, web := n.runFraction("web", v1alpha1.TierShared)
	floor, reserved := web.FirstCPUs, mask.Of(0)

	load.Run(web, 16)
	eventually(t, runsOn(web, mask.Range(1, 7)))
	eventually(t, runsOn(ordinary, reserved))
	n.awaitMetric(`dranuma_pool_cpus\{device="numa0-pool-web"\} 7$`)
	n.awaitMetric(`dranuma_pool_used_cpus\{device="numa0-pool-web"\} 7$`)

	_, holder := n.runHolder("holder", amounts{"cpu": "2"})
	must(t, runsOn(web, mask.Range(1, 7).Minus(holder.FirstCPUs))())

	load.Run(web, 0)
	eventually(t, runsOn(web, floor))
	eventually(t, runsOn(ordinary, mask.Range(0, 7).Minus(floor).Minus(holder.FirstCPUs)))
	must(t, runsOn(holder, holder.FirstCPUs)())
}

func TestRestartKeepsWhatAPoolHasBorrowed(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "pools: [{name: web, cpusPerNUMANode: 1, maxCPUsPerNUMANode: 7}]")
	_, web := n.runFraction("web", v1alpha1.TierShared)
	load.Run(web, 16)
	eventually(t, runsOn(web, mask.Range(1, 7)))

	n.crashKeeping(n.stateHas(func(s desired.NodeState) bool { return s.Pools["numa0-pool-web"].CPUs.Len() == 7 }))
	must(t, runsOn(web, mask.Range(1, 7))())

	load.Run(web, 0)
	eventually(t, runsOn(web, web.FirstCPUs))
}

func TestRestartKeepsRationsAndHeadroom(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "reclaimed: true")
	n.awaitOffer("cpu", 8, v1alpha1.TierReclaimed)
	ordinary := n.runOrdinary("ordinary")
	_, batch := n.runFraction("batch", v1alpha1.TierReclaimed)
	n.crashKeeping(n.stateHas(func(s desired.NodeState) bool { return s.Headroom[0] > 0 }))

	load.Run(batch, 8)
	load.Run(ordinary, 16)
	squeezed := has(batch, files{"cpu.max": "1000 99999"})
	eventually(t, squeezed)
	n.crashKeeping(n.stateHas(func(s desired.NodeState) bool { return len(s.Rations) == 1 }))
	eventually(t, squeezed)

	load.Run(ordinary, 0)
	eventually(t, has(batch, files{"cpu.max": "max"}))
}

// stateHas returns a check of the node's desired state, which the hook and the reconciler apply.
func (n *node) stateHas(wanted func(desired.NodeState) bool) func() error {
	return func() error {
		s, err := roster.At(n.Paths.Run).NodeState()
		if err == nil && !wanted(s) {
			return fmt.Errorf("the node has the pools %v, the rations %v and the headroom %v", s.Pools, s.Rations, s.Headroom)
		}
		return err
	}
}

func TestFailedSamplingReturnsToTheFloorAndOffersNothing(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "reclaimed: true\npools: [{name: web, cpusPerNUMANode: 1}]")
	n.awaitOffer("cpu", 8, v1alpha1.TierReclaimed)
	_, web := n.runFraction("web", v1alpha1.TierShared)
	load.Run(web, 4)
	n.awaitMetric(`dranuma_pool_cpus\{device="numa0-pool-web"\} 2$`)

	pressure := filepath.Join(n.Paths.Cgroup, "cpu.pressure")
	must(t, os.Rename(pressure, pressure+".away"))
	n.awaitNodeWarning(v1alpha1.ReasonSamplingFailed, "psi=1")
	eventually(t, runsOn(web, web.FirstCPUs))
	n.awaitOffer("cpu", 0, v1alpha1.TierReclaimed)

	must(t, os.Rename(pressure+".away", pressure))
	n.awaitNoNodeWarning(v1alpha1.ReasonSamplingFailed)
	n.awaitMetric(`dranuma_pool_cpus\{device="numa0-pool-web"\} 2$`)
}

func TestReclaimedPodIsIdle(t *testing.T) {
	t.Parallel()
	n, _ := loadedNode(t, nil, "reclaimed: true")
	n.awaitOffer("cpu", 8, v1alpha1.TierReclaimed)
	p, _ := n.runFraction("batch", v1alpha1.TierReclaimed)
	idle := has(p.Cgroup, files{"cpu.idle": "1"})
	must(t, idle())
	// With the kubelet's weight of 1, a BestEffort pod would share its CPUs almost evenly with the idle one.
	neighbour, _ := n.run(pod("best-effort", container("app")))
	must(t, has(neighbour.Cgroup, files{"cpu.weight": "100"})())

	// A new daemon finds the runtime's own cgroups in the pod too, and must not take them for ordinary containers.
	n.crashKeeping(idle)
}

func TestReclaimedPodIsSqueezedWhileOthersWait(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "reclaimed: true")
	n.awaitOffer("cpu", 8, v1alpha1.TierReclaimed)
	ordinary := n.runOrdinary("ordinary")
	_, batch := n.runFraction("batch", v1alpha1.TierReclaimed)
	load.Run(batch, 8)
	load.Run(ordinary, 16)
	eventually(t, has(batch, files{"cpu.max": "1000 99999"}))
	n.awaitReport("batch", "main", isSqueezed)
	n.awaitMetric(`dranuma_reclaimed_ration_ratio\{numa_node="0"\} 0$`)

	load.Run(ordinary, 0)
	eventually(t, has(batch, files{"cpu.max": "max"}))
	n.awaitReport("batch", "main", func(r report) bool { return !isSqueezed(r) })
}

// crashKeeping kills the daemon and starts it again. It fails the test if check fails at
// any moment from then until the new daemon has decided on several samples.
func (n *node) crashKeeping(check func() error) {
	n.t.Helper()
	n.Daemon.Kill()
	ctx, stop := context.WithCancel(n.t.Context())
	defer stop()
	failure := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			err = check()
		}
		failure <- err
	}()
	n.up()
	n.awaitMetric(`dranuma_(pool|reclaimed)_used_cpus`)
	time.Sleep(4 * qosPeriod)
	stop()
	must(n.t, <-failure)
}

// allowEvictions gives the daemon the right that the chart would with reclaimed on.
func (n *node) allowEvictions() {
	n.t.Helper()
	rbac, meta := n.cluster.Client.RbacV1(), metav1.ObjectMeta{Name: "evict"}
	_, err := rbac.Roles(n.Name).Create(n.t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Verbs: []string{"create"}},
	}}, metav1.CreateOptions{})
	must(n.t, err)
	_, err = rbac.RoleBindings(n.Name).Create(n.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: fakenode.Release, Name: fakenode.Release}},
	}, metav1.CreateOptions{})
	must(n.t, err)
}

// guard gives a pod a disruption budget that allows nothing.
func (n *node) guard(name string) {
	n.t.Helper()
	patch := `{"metadata": {"labels": {"guarded": "yes"}}, "status": {"phase": "Running"}}`
	for _, subresource := range [][]string{nil, {"status"}} {
		_, err := n.cluster.Client.CoreV1().Pods(n.Name).Patch(n.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
		must(n.t, err)
	}
	_, err := n.cluster.Client.PolicyV1().PodDisruptionBudgets(n.Name).Create(n.t.Context(), &policyv1.PodDisruptionBudget{
		Name: name,
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "yes"}},
		},
	}, metav1.CreateOptions{})
	must(n.t, err)
}

func TestLastingShortageEvictsTheLargestReclaimedPodsThatMayGo(t *testing.T) {
	t.Parallel()
	n, load := loadedNode(t, nil, "reclaimed: true\npools: [{name: web, cpusPerNUMANode: 1}]")
	n.allowEvictions()
	n.awaitOffer("cpu", 8, v1alpha1.TierReclaimed)
	ordinary, _ := n.run(pod("ordinary", container("app")))
	web, _ := n.runFraction("web", v1alpha1.TierShared)
	must(t, errors.Join(ordinary.Cgroup.Write("memory.current", "9000"), web.Cgroup.Write("memory.current", "9000")))
	for name, bytes := range map[string]string{"small": "1000", "large": "2000", "guarded": "3000"} {
		p, _ := n.runFraction(name, v1alpha1.TierReclaimed)
		must(t, p.Cgroup.Write("memory.current", bytes))
	}
	n.guard("guarded")

	must(t, n.SetAvailableMemory(mebibyte))
	load.Starve(ordinary)
	n.awaitEvent("small", v1alpha1.ReasonEvicted)
	n.awaitMetric(`dranuma_evictions_total\{result="evicted"\} 2$`)
	n.awaitMetric(`dranuma_evictions_total\{result="refused"\} [2-9]$`)

	list, err := n.cluster.Client.CoreV1().Pods(n.Name).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	evicted := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp == nil })
	slices.SortFunc(evicted, func(a, b corev1.Pod) int { return a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time) })
	var names []string
	for i := range evicted {
		names = append(names, evicted[i].Name)
	}
	equal(t, "the evicted pods", strings.Join(names, " "), "large small")
}
