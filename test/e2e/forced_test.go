//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestSuccessorOfAForceDeletedPodWaitsForItsProcesses(t *testing.T) {
	onlyInFull(t, "TestSuccessorOfAForceDeletedPodWaitsForItsProcesses")
	// Only the second NUMA node offers 7 CPUs, and it has room for only one such claim.
	wanted := amounts{"cpu": "7"}
	ns := newNamespace(t)
	ns.createClaim(t, "stubborn", wanted)
	ns.createPod(t, "stubborn", withClaim("stubborn"), func(spec *corev1.PodSpec) {
		spec.TerminationGracePeriodSeconds = new(int64(600))
		spec.Containers[0].Command = []string{"sh", "-c", "trap 'echo ignored' TERM; while true; do sleep infinity & wait; done"}
	})
	stubborn := ns.awaitPod(t, "stubborn")
	placed, container := placementOf(t, stubborn), cgroupOf(t, stubborn, app)

	// The kubelet does not shorten a grace period that has begun, so the container
	// outlives its pod for as long as the test needs.
	pods := cluster.Client.CoreV1().Pods(string(ns))
	must(t, pods.Delete(t.Context(), "stubborn", metav1.DeleteOptions{}))
	eventually(t, func() error {
		logs, err := cluster.Logs(t.Context(), stubborn, app)
		if err == nil && !strings.Contains(logs, "ignored") {
			return errors.New("the container has had no SIGTERM")
		}
		return err
	})
	must(t, pods.Delete(t.Context(), "stubborn", *metav1.NewDeleteOptions(0)))
	ns.createHolder(t, "successor", wanted)
	t.Run("it is refused while they run", func(t *testing.T) {
		defer container.kill(t)
		eventually(t, func() error {
			if warnings := ns.warningsOf(t, "successor"); !strings.Contains(warnings, fmt.Sprintf("holders: %s/stubborn", ns)) {
				return fmt.Errorf("no Event names the holder: %q", warnings)
			}
			return nil
		})
		successor, err := pods.Get(t.Context(), "successor", metav1.GetOptions{})
		must(t, err)
		equal(t, "the successor's container", containerStatus(successor, app).ContainerID, "")
		checkPartition(t, container, "root", placed.cpus)
	})
	t.Run("it starts once they have ended", func(t *testing.T) {
		eventually(t, func() error {
			if records := onNode(t, "ls /var/lib/kubelet/plugins/dra.numa/claims"); strings.Contains(records, string(placed.claim.UID)) {
				return errors.New("the old claim is still prepared")
			}
			return nil
		})
		ns.hurry(t, "successor")
		successor := ns.awaitPod(t, "successor")
		cpus := startingCPUs(t, successor, app)
		equal(t, "CPUs", cpus.Len(), 7)
		awaitFence(t, successor, v1alpha1.FencePartition, "")
		checkPartition(t, cgroupOf(t, successor, app), "root", cpus)
	})
}

// hurry annotates a pod, which makes the kubelet repeat a failed prepare now rather than
// in a minute or more.
func (n namespace) hurry(t *testing.T, pod string) {
	t.Helper()
	_, err := cluster.Kubectl(t.Context(), "annotate", "pod", pod, "--namespace", string(n), "--overwrite", "testbed/touched="+time.Now().Format(time.RFC3339Nano))
	must(t, err)
}
