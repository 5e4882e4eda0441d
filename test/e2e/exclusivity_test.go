//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The node offers 6 CPUs on its first NUMA node, and 8 on its second.
func TestHeldCPUsAreExclusive(t *testing.T) {
	ns := newNamespace(t)
	ns.createPod(t, "ordinary")
	ordinary := cgroupOf(t, ns.awaitPod(t, "ordinary"), app)
	equal(t, "an ordinary pod's CPUs on an empty node", ordinary.cpus(t).String(), allCPUs.String())

	ns.createHolder(t, "large", amounts{"cpu": "8"})
	ns.createHolder(t, "medium", amounts{"cpu": "4"})
	largePod, mediumPod := ns.awaitPod(t, "large"), ns.awaitPod(t, "medium")
	ns.createHolder(t, "small", amounts{"cpu": "2"})
	large := startingCPUs(t, largePod, app)
	medium := startingCPUs(t, mediumPod, app)
	small := startingCPUs(t, ns.awaitPod(t, "small"), app)
	held := large.Union(medium).Union(small)
	reserved := numaNodes[0].Cores[0]

	t.Run("claims never overlap", func(t *testing.T) {
		equal(t, "sizes", [3]int{large.Len(), medium.Len(), small.Len()}, [3]int{8, 4, 2})
		equal(t, "held CPUs", held.String(), allCPUs.Minus(reserved).String())
	})
	t.Run("a running pod keeps only the reserved core when all else is claimed", func(t *testing.T) {
		equal(t, "CPUs", ordinary.cpus(t).String(), reserved.String())
	})
	t.Run("a pod that sets the driver's variables gains nothing", func(t *testing.T) {
		onlyInFull(t, "TestPodGainsNothingBySettingTheDriversVariables")
		ns.createPod(t, "impostor",
			withEnv("DRANUMA_CPUS", large.String()),
			withEnv("DRANUMA_MEMS", "not a list"),
			withEnv("DRA_CPUSET_"+string(placementOf(t, largePod).claim.UID), large.String()),
			withEnv("DRA_CPUSET_unknown", "9-1,"),
		)
		equal(t, "its CPUs", startingCPUs(t, ns.awaitPod(t, "impostor"), app).String(), reserved.String())
		equal(t, "the holder's CPUs", cgroupOf(t, largePod, app).cpus(t).String(), large.String())
	})
	t.Run("a running pod gets CPUs back as soon as their claim ends", func(t *testing.T) {
		ns.deletePod(t, "medium")
		equal(t, "CPUs", ordinary.cpus(t).String(), reserved.Union(medium).String())
	})
}

func TestClaimThatFitsNoNUMANodeWaitsForRoom(t *testing.T) {
	onlyInFull(t, "TestClaimThatFitsNoNUMANodeWaitsForRoom")
	ns := newNamespace(t)
	ns.createHolder(t, "first", amounts{"cpu": "7"})
	ns.awaitPod(t, "first")

	// Seven CPUs are free, but six on one NUMA node and one on the other.
	ns.createHolder(t, "second", amounts{"cpu": "7"})
	ns.awaitPodState(t, "second", func(pod *corev1.Pod) error {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable && strings.Contains(condition.Message, "cannot allocate all claims") {
				return nil
			}
		}
		return fmt.Errorf("the scheduler has not refused the pod: %+v", pod.Status.Conditions)
	})

	ns.deletePod(t, "first")
	cpus := startingCPUs(t, ns.awaitPod(t, "second"), app)
	equal(t, "CPUs", cpus.Len(), 7)
	equal(t, "NUMA nodes", nodesOf(cpus).String(), "1")
}
