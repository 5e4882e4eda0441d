package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"

	healthpb "k8s.io/kubelet/pkg/apis/dra-health/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// awaitHealth reads the stream until it gives a device that health, and returns its message.
func awaitHealth(t *testing.T, stream healthpb.DRAResourceHealth_NodeWatchResourcesClient, name string, want healthpb.HealthStatus) string {
	t.Helper()
	for {
		response, err := stream.Recv()
		if err != nil {
			t.Fatalf("wait for device %s to be %s: %v", name, want, err)
		}
		for _, device := range response.Devices {
			if device.Device.DeviceName == name && device.Health == want {
				return device.Message
			}
		}
	}
}

func TestHolderIsToldOfALostCPUUntilItReturns(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, app := n.runHolder("app", amounts{"cpu": "4"})
	device := n.claim("app").Status.Allocation.Devices.Results[0].Device
	lost := slices.Max(slices.Collect(app.FirstCPUs.All()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	health, err := n.Kubelet.Health(ctx)
	must(t, err)
	awaitHealth(t, health, device, healthpb.HealthStatus_HEALTHY)

	must(t, n.SetCPUOnline(lost, false))
	n.awaitOffer("cpu", 13)
	mentions(t, awaitHealth(t, health, device, healthpb.HealthStatus_UNHEALTHY), fmt.Sprintf("CPUs %d ", lost))
	mentions(t, n.awaitWarning("app", v1alpha1.ReasonCPUOffline), fmt.Sprintf("CPUs %d ", lost))
	held := app.FirstCPUs
	n.awaitReport("app", "main", func(r report) bool { return r.EffectiveCPUs == held.Minus(mask.Of(lost)).String() })
	must(t, p.Exit(t.Context(), "app"))
	_, err = p.Start(t.Context(), "app")
	refused(t, err, "createRuntime hook")
	mentions(t, n.awaitWarning("app", v1alpha1.ReasonStartRefused), fmt.Sprintf("CPUs %d are offline", lost))

	must(t, n.SetCPUOnline(lost, true))
	n.awaitOffer("cpu", 14)
	awaitHealth(t, health, device, healthpb.HealthStatus_HEALTHY)
	equal(t, "CPUs after a restart", n.start(p, "app").FirstCPUs, held)
	n.awaitReport("app", "main", func(r report) bool { return r.warnsOnly(v1alpha1.ReasonUnaccounted) })
	equal(t, "an ordinary pod's first CPUs", n.runOrdinary("ordinary").FirstCPUs, allCPUs.Minus(held))
}

func TestHolderIsToldOfACPULostWhileTheDaemonWasDown(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.Daemon.Kill()
	must(t, n.SetCPUOnline(slices.Collect(app.FirstCPUs.All())[0], false))

	n.up().awaitWarning("app", v1alpha1.ReasonCPUOffline)
}

func TestOfflineCPUsAreNeitherOfferedNorPlaced(t *testing.T) {
	t.Parallel()
	// Siblings are n and n+4, and the core of CPU 0 is reserved.
	for _, test := range []struct{ name, config, offline, want string }{
		{"one sibling", "", "7", "1-3,5-6"},
		{"a core", "", "3,7", "1-2,5-6"},
		{"one sibling of a whole core", "wholeCores: true", "7", "1-2,5-6"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{Machine: &synthetic.Spec{Cores: 4, Threads: 2}, Config: nodeConfig(test.config)}).up()
			for cpu := range mask.MustParse(test.offline).All() {
				must(t, n.SetCPUOnline(cpu, false))
			}
			want := mask.MustParse(test.want)
			n.awaitOffer("cpu", int64(want.Len()))
			n.awaitNoNodeWarning(v1alpha1.ReasonChangePending)
			_, app := n.runHolder("app", amounts{"cpu": fmt.Sprint(want.Len())})
			equal(t, "CPUs", app.FirstCPUs, want)
		})
	}
}

func TestClaimSurvivesARebootWithOtherAmountsOfMemory(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, before := n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi"})
	memory := n.offered("memory")

	must(t, n.Reboot())
	must(t, fakesysfs.SetMemory(n.Paths.Root, 0, 8*gibibyte-48*mebibyte))
	must(t, fakesysfs.SetMemory(n.Paths.Root, 1, 8*gibibyte+16*mebibyte))
	must(t, n.Recount(t.Context()))
	n.up().awaitMemory(memory - 32*mebibyte)

	after := n.start(n.admit(p.Object), "app")
	equal(t, "CPUs", after.FirstCPUs, before.FirstCPUs)
	equal(t, "NUMA nodes", after.FirstMems, before.FirstMems)
}
