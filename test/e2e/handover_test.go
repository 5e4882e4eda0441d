//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestClaimServesOnePodAtATime(t *testing.T) {
	onlyInFull(t, "TestSecondPodIsRefusedUntilTheOwnerIsGone")
	ns := newNamespace(t)
	ns.createHolder(t, "owner", amounts{"cpu": "2"})
	held := startingCPUs(t, ns.awaitPod(t, "owner"), app)
	ns.createPod(t, "successor", withClaim("owner"))
	refusal := fmt.Sprintf("in use by pod %s/owner", ns)

	t.Run("a second pod is refused with the owner's name", func(t *testing.T) {
		ns.awaitPodState(t, "successor", func(pod *corev1.Pod) error {
			status := containerStatus(pod, app)
			if waiting := status.State.Waiting; waiting == nil || !strings.Contains(waiting.Message, refusal) {
				return fmt.Errorf("the container is not waiting with %q: %s", refusal, status.State.String())
			}
			return nil
		})
	})

	must(t, cluster.StopDriver(t.Context()))
	t.Run("it is refused without the daemon too", func(t *testing.T) {
		// The daemon refuses before a container exists. The hook refuses one that
		// is starting, which leaves a terminated container behind.
		ns.awaitPodState(t, "successor", func(pod *corev1.Pod) error {
			status := containerStatus(pod, app)
			if status.State.Running != nil {
				t.Fatal("the container is running")
			}
			for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
				if ended != nil && strings.Contains(ended.Message, refusal) {
					return nil
				}
			}
			return fmt.Errorf("no start has failed with %q: %s", refusal, status.String())
		})
	})

	must(t, cluster.StartDriver(t.Context()))
	t.Run("it takes the claim over when the owner is gone", func(t *testing.T) {
		ns.deletePod(t, "owner")
		equal(t, "CPUs", startingCPUs(t, ns.awaitPod(t, "successor"), app).String(), held.String())
	})
}
