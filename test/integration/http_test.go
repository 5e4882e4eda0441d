package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// awaitMetric waits for a line of /metrics that starts with pattern, and returns the page.
func (n *node) awaitMetric(pattern string) (page string) {
	n.t.Helper()
	line := regexp.MustCompile("(?m)^" + pattern)
	eventually(n.t, func() (err error) {
		if page, err = n.Daemon.Get(n.t.Context(), "/metrics"); err == nil && !line.MatchString(page) {
			return fmt.Errorf("no metric matches %s among %q", pattern, regexp.MustCompile("(?m)^dranuma_.*").FindAllString(page, -1))
		}
		return err
	})
	return page
}

func TestDaemonIsHealthyButNotReadyUntilTheKubeletRegistersIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	must(t, n.Daemon.Launch())
	eventually(t, func() error {
		_, err := n.Daemon.Get(t.Context(), "/healthz")
		return err
	})
	eventually(t, func() error {
		if err := n.Daemon.Ready(t.Context()); !strings.Contains(fmt.Sprint(err), "kubelet") {
			return fmt.Errorf("readiness does not wait for the kubelet: %w", err)
		}
		return nil
	})

	eventually(t, func() error { return n.Kubelet.Register(t.Context()) })
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
}

func TestDaemonExitsCleanlyWhenToldTo(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Daemon.Stop()
	must(t, n.Daemon.Wait())
}

func TestMetricsFollowClaimsAndNameThemOnlyInTheSeriesOfHolders(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, _ := n.runHolder("confidential", amounts{"cpu": "4"})

	page := n.awaitMetric(`dranuma_prepared_claims 1$`)
	page = regexp.MustCompile(`(?m)^dranuma_(cpu_holder|holder)_.*`).ReplaceAllString(page, "")
	for _, name := range []string{"confidential", string(p.Object.UID), string(p.Claims["confidential"].UID)} {
		equal(t, "the metrics mention "+name, strings.Contains(page, name), false)
	}
	n.end(p)
	n.awaitMetric(`dranuma_prepared_claims 0$`)
}
