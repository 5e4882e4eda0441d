// Package noise disturbs the testbed's node with network traffic, disk I/O and busy services, and counts what reaches a
// container's CPUs. It reads the kernel's counters itself, and uses no code of the driver for that.
package noise

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

//go:embed noise.sh
var script string

// Poll is a container's command that prints its CPUs, and then spins with one pinned process on each of them.
var Poll = []string{"sh", "-c", `
grep Cpus_allowed_list /proc/self/status
trap exit TERM
for cpu in $(seq 0 $(($(nproc --all) - 1))); do
	taskset -c $cpu sh -c 'while :; do :; done' 2>/dev/null &
done
wait`}

// A burst ends by itself, because an emulated node answers nobody while it lasts. The readings are outside of it.
const burst = `
cat >/run/noise.sh <<'END'
%[1]s
END
cgroup=$(find /sys/fs/cgroup/kubepods* -type d -name '*%[2]s*')
pids=$(find "$cgroup" -name cgroup.procs -exec cat {} +)
reading() {
	cat /proc/interrupts
	for pid in $pids; do grep nonvoluntary /proc/$pid/status || true; done
}
reading
echo ===
systemd-run --quiet --wait --collect --property=RuntimeMaxSec=%[3]d --property=KillSignal=SIGKILL \
	sh /run/noise.sh %[4]s || true
reading
`

// Disturb makes noise for the given time, and returns what has happened meanwhile on the given CPUs of a pod's first
// container. It leaves irqbalance as it is.
func Disturb(ctx context.Context, node *guest.Guest, pod *corev1.Pod, cpus mask.Set, length time.Duration) (Events, error) {
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	output, err := node.Run(ctx, fmt.Sprintf(burst, script, id, int(length.Seconds()), guest.GatewayIP))
	if err != nil {
		return Events{}, err
	}
	before, after, _ := strings.Cut(output, "===\n")
	return between(before, after, cpus)
}
