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
	pod := newNamespace(t).runExample(t, "sidecar")
	held := placementOf(t, pod).cpus
	equal(t, "held CPUs", held.Len(), 4)
	sidecar := cgroupOf(t, pod, "sidecar")

	t.Run("the init container and the app use one claim", func(t *testing.T) {
		equal(t, "init", startingCPUs(t, pod, "init").String(), held.String())
		equal(t, "app", startingCPUs(t, pod, app).String(), held.String())
	})
	t.Run("the app has its hugetlbfs at /dev/hugepages", func(t *testing.T) {
		must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
			logs, err := cluster.Logs(ctx, pod, app)
			if err == nil && !strings.Contains(logs, " /dev/hugepages hugetlbfs ") {
				return fmt.Errorf("the app has not printed that mount: %q", logs)
			}
			return err
		}))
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
