//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	rootCgroup cgroup = "/sys/fs/cgroup"
	// daemonName names the container of the daemon's pod.
	daemonName = "node"
)

// ordinaryCPUs returns the CPUs of an ordinary pod while nothing is claimed.
func ordinaryCPUs(t *testing.T) mask.Set {
	t.Helper()
	return allCPUs.Minus(parseList(t, stack.IsolCPUs))
}

// hostDaemonCPUs returns the CPUs that PID 1 and the kubelet may run on.
func hostDaemonCPUs(t *testing.T) map[string]mask.Set {
	t.Helper()
	lists := strings.Fields(onNode(t, `sed -n 's/^Cpus_allowed_list://p' /proc/1/status /proc/$(pidof -s kubelet)/status`))
	if len(lists) != 2 {
		t.Fatalf("PID 1 and the kubelet have the CPU lists %q, want two", lists)
	}
	return map[string]mask.Set{"PID 1": parseList(t, lists[0]), "the kubelet": parseList(t, lists[1])}
}

// exclusiveCPUs returns a line for each cgroup that lists exclusive CPUs.
func exclusiveCPUs(t *testing.T) string {
	t.Helper()
	// grep fails if there is none, and on a cgroup that has just been removed.
	return onNode(t, fmt.Sprintf("grep -rs --include=cpuset.cpus.exclusive . %s || true", rootCgroup))
}

// kill ends every process of the cgroup.
func (c cgroup) kill(t *testing.T) {
	t.Helper()
	onNode(t, fmt.Sprintf("echo 1 >'%s/cgroup.kill'", c))
}

// property returns a property of the cgroup's systemd unit, which is what systemd would
// write on a reload.
func (c cgroup) property(t *testing.T, name string) string {
	t.Helper()
	return onNode(t, fmt.Sprintf("systemctl show --value --property=%s '%s'", name, path.Base(string(c))))
}

// allowedCPUs returns the CPUs that systemd has for the cgroup's unit.
func (c cgroup) allowedCPUs(t *testing.T) mask.Set {
	t.Helper()
	return parseList(t, strings.ReplaceAll(c.property(t, "AllowedCPUs"), " ", ","))
}

// reloadSystemd returns once systemd has written its own properties to the cgroups again.
func reloadSystemd(t *testing.T) {
	t.Helper()
	// systemd answers the second command after it has written the cgroups.
	onNode(t, "systemctl daemon-reload; systemctl show --property=Version")
}

// freezeDaemon keeps the daemon from repairing anything until thaw is called, or the test ends.
func freezeDaemon(t *testing.T) (thaw func()) {
	t.Helper()
	daemon := cgroupOf(t, daemonPod(t), daemonName)
	onNode(t, fmt.Sprintf("echo 1 >'%s/cgroup.freeze'", daemon))
	thaw = func() { onNode(t, fmt.Sprintf("echo 0 >'%s/cgroup.freeze'", daemon)) }
	t.Cleanup(thaw)
	return thaw
}

// restartContainerd returns once the daemon has connected to the new containerd.
func restartContainerd(t *testing.T) {
	t.Helper()
	connections := runtimeLogCount(t, pluginConnected)
	onNode(t, "systemctl restart containerd")
	eventually(t, func() error {
		if runtimeLogCount(t, pluginConnected) == connections {
			return errors.New("the daemon has not connected to the new runtime")
		}
		return nil
	})
}

// daemonPod returns the daemon's pod once it is ready.
func daemonPod(t *testing.T) (pod *corev1.Pod) {
	t.Helper()
	eventually(t, func() (err error) {
		pod, err = cluster.DriverPod(lasting(t))
		return err
	})
	return pod
}

// checkDoctor returns nil if "dranuma doctor" finds that many claims, and no problem.
func checkDoctor(t *testing.T, claims int) error {
	t.Helper()
	report, err := cluster.Exec(t.Context(), daemonPod(t), daemonName, "dranuma", "doctor")
	if want := fmt.Sprintf("Prepared claims: %d. Problems: 0.", claims); err == nil && strings.TrimSpace(report) != want {
		return fmt.Errorf("doctor reports %q, want %q", report, want)
	}
	return err
}

// metric returns the value of one of the daemon's series, or "" if it has none.
func metric(t *testing.T, series string) string {
	t.Helper()
	for line := range strings.Lines(onNode(t, scrape(daemonPod(t)))) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// runtimeLogCount returns how many lines of containerd's log, over all boots,
// match a regular expression.
func runtimeLogCount(t *testing.T, pattern string) int {
	t.Helper()
	matches := onNode(t, fmt.Sprintf("journalctl --unit=containerd --output=cat | sed -n '/%s/s/.*/x/p'", pattern))
	return len(strings.Fields(matches))
}
