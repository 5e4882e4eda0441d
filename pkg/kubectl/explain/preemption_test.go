package explain

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

// newCrowd returns a pod of priority 10 that claims CPUs, and a node whose NUMA nodes offer 11 and 12.
func newCrowd(t *testing.T, cpus int64) *fixture {
	f := newFixture(t, v1alpha1.NodeConfig{})
	f.cluster.Nodes, f.cluster.Slices, f.cluster.Priorities = nil, nil, map[types.UID]int32{}
	addMachines(t, &f.cluster, 1, synthetic.Spec{Sockets: 2, Cores: 12}, v1alpha1.NodeConfig{})
	f.pod.Spec.Priority, f.pod.Spec.PriorityClassName = new(int32(10)), "high"
	f.ask(v1alpha1.DriverName, cpus)
	return f
}

func (f *fixture) holdFor(device string, cpus int64, priority int32, pods ...string) {
	f.hold(device, cpus)
	claim := f.cluster.Claims[len(f.cluster.Claims)-1]
	claim.Namespace, claim.UID, claim.Status.ReservedFor = "ns", types.UID(pods[0]), nil
	for _, name := range pods {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourceapi.ResourceClaimConsumerReference{Name: name, UID: types.UID(name)})
		f.cluster.Priorities[types.UID(name)] = priority
	}
}

func (f *fixture) finding(t *testing.T, cause string) Finding {
	findings := Pod(t.Context(), f.pod, f.cluster).Findings
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == cause }); i >= 0 {
		return findings[i]
	}
	return Finding{}
}

func TestWhoseEndWouldMakeRoom(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*fixture)
		// want is the pods, "none" for a finding without pods, or empty for no finding.
		want string
	}{
		"the lowest priority among equals": {func(f *fixture) { f.holdFor("numa1", 6, 5, "a"); f.holdFor("numa1", 6, -1, "b") }, "ns/b"},
		"a small pod of low priority before a large one": {func(f *fixture) {
			f.holdFor("numa1", 7, 9, "database")
			f.holdFor("numa1", 5, -100, "batch")
			f.ask(v1alpha1.DriverName, 5)
		}, "ns/batch"},
		"all pods that share a claim":    {func(f *fixture) { f.holdFor("numa1", 12, 0, "a", "b") }, "ns/a ns/b"},
		"none of the same priority":      {func(f *fixture) { f.holdFor("numa1", 12, 10, "a") }, "none"},
		"none whose priority is unknown": {func(f *fixture) { f.holdFor("numa1", 12, 0, "a"); delete(f.cluster.Priorities, "a") }, "none"},
		"a pod that fits":                {func(f *fixture) { f.holdFor("numa1", 6, 0, "a") }, ""},
		"a pod that would never fit":     {func(f *fixture) { f.holdFor("numa1", 12, 0, "a"); f.ask(v1alpha1.DriverName, 13) }, ""},
		"a pod that never preempts": {func(f *fixture) {
			f.holdFor("numa1", 12, 0, "a")
			f.pod.Spec.PreemptionPolicy = new(corev1.PreemptNever)
		}, ""},
	} {
		f := newCrowd(t, 6)
		f.holdFor("numa0", 11, 10, "peer")
		test.arrange(f)
		finding := f.finding(t, causeNoPreemption)
		got := strings.Join(finding.Pods, " ")
		if got == "" && finding.Cause != "" {
			got = "none"
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestNoFewerPodsWouldMakeRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		need := 4 + random.Int64N(8)
		f, fewest := newCrowd(t, need), 99
		sizes := map[string]int64{}
		for id, left := range []int64{11, 12} {
			var held []int64
			for left > 0 {
				cpus := min(left, 1+random.Int64N(6))
				name := fmt.Sprint("pod", id, "-", len(held))
				f.holdFor(fmt.Sprint("numa", id), cpus, 0, name)
				sizes["ns/"+name], held, left = cpus, append(held, cpus), left-cpus
			}
			for set := range uint(1) << len(held) {
				var freed int64
				for i, cpus := range held {
					freed += cpus * int64(set>>i&1)
				}
				if freed >= need {
					fewest = min(fewest, bits.OnesCount(set))
				}
			}
		}
		var freed int64
		pods := f.finding(t, causeNoPreemption).Pods
		for _, name := range pods {
			freed += sizes[name]
		}
		if len(pods) != fewest || freed < need {
			t.Errorf("for %d CPUs among %v, got %v, want %d pods", need, sizes, pods, fewest)
		}
	}
}

func TestDeviceTaintRules(t *testing.T) {
	type selector = resourceapi.DeviceTaintSelector
	const noSchedule = resourceapi.DeviceTaintEffectNoSchedule
	for name, test := range map[string]struct {
		selector  *selector
		effect    resourceapi.DeviceTaintEffect
		tolerated bool
		blocks    bool
	}{
		"every device":         {&selector{}, noSchedule, false, true},
		"the only large one":   {&selector{Pool: new("worker-1"), Device: new("numa1")}, resourceapi.DeviceTaintEffectNoExecute, false, true},
		"another device":       {&selector{Device: new("numa0")}, noSchedule, false, false},
		"another driver":       {&selector{Driver: new("gpu.example.com")}, noSchedule, false, false},
		"no selector":          {nil, noSchedule, false, false},
		"no effect":            {&selector{}, resourceapi.DeviceTaintEffectNone, false, false},
		"a taint it tolerates": {&selector{}, noSchedule, true, false},
	} {
		f := newCrowd(t, 12)
		rule := &resourceapi.DeviceTaintRule{Spec: resourceapi.DeviceTaintRuleSpec{
			DeviceSelector: test.selector, Taint: resourceapi.DeviceTaint{Key: "repair", Effect: test.effect},
		}}
		rule.Name, f.cluster.TaintRules = "the-rule", []*resourceapi.DeviceTaintRule{rule}
		if test.tolerated {
			f.request.Tolerations = []resourceapi.DeviceToleration{{Operator: resourceapi.DeviceTolerationOpExists}}
		}
		blocked, fits := f.finding(t, causeDeviceTainted), f.finding(t, causeNotTheClaims)
		if strings.HasSuffix(blocked.Message, " the-rule") != test.blocks || (fits.Cause == "") != test.blocks {
			t.Errorf("%s: got %+v and %+v", name, blocked, fits)
		}
	}
}
