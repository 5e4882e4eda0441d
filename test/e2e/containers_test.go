//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed"
)

func TestContainersGetWhatTheyName(t *testing.T) {
	pod := newNamespace(t).runExample(t, "dpdk")
	held := placementOf(t, pod).cpus
	equal(t, "held CPUs", held.Len(), 4)
	sidecar := cgroupOf(t, pod, "sidecar")

	t.Run("the init container and the app use one claim", func(t *testing.T) {
		equal(t, "init", startingCPUs(t, pod, "init").String(), held.String())
		equal(t, "app", startingCPUs(t, pod, app).String(), held.String())
	})
	t.Run("the app has /dev/hugepages, and gives the EAL its CPUs", func(t *testing.T) {
		var logs string
		must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
			if logs, err = cluster.Logs(ctx, pod, app); err == nil && !strings.Contains(logs, "--huge-dir") {
				return fmt.Errorf("the app has not printed its command: %q", logs)
			}
			return err
		}))
		for _, want := range []string{" /dev/hugepages hugetlbfs ", fmt.Sprintf(" -l %s ", held)} {
			if !strings.Contains(logs, want) {
				t.Errorf("%q is missing from:\n%s", want, logs)
			}
		}
	})
	t.Run("the sidecar stays on unclaimed CPUs", func(t *testing.T) {
		unclaimed := allCPUs.Minus(held).String()
		equal(t, "at its start", startingCPUs(t, pod, "sidecar").String(), unclaimed)
		equal(t, "beside the app", sidecar.cpus(t).String(), unclaimed)
	})
	t.Run("only the sidecar keeps its quota", func(t *testing.T) {
		equal(t, "sidecar", sidecar.quota(t), "50000")
		equal(t, "app", cgroupOf(t, pod, app).quota(t), "max")
		equal(t, "pod", sidecar.parent().quota(t), "max")
	})
}
