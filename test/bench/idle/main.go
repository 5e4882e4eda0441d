// Command idle compares the CPU time of the daemon with that of the kubelet, on the testbed's node while nothing changes.
package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

const (
	// rest lets both programs finish what the last start has caused.
	rest = 30 * time.Second
	// window is the length of a sample. Go collects garbage at least this often.
	window = 2 * time.Minute
)

// sampleScript prints the microseconds of CPU time that the cgroups of the daemon and of the kubelet use in a window.
// It fails if the daemon restarts meanwhile, because its cgroup is then gone.
const sampleScript = `
daemon=/sys/fs/cgroup$(cut -d: -f3 /proc/$(pidof dranuma)/cgroup)/cpu.stat
kubelet=/sys/fs/cgroup/system.slice/kubelet.service/cpu.stat
read -r name d0 <$daemon; read -r name k0 <$kubelet
sleep %.0f
read -r name d1 <$daemon; read -r name k1 <$kubelet
echo $((d1-d0)) $((k1-k0))
`

func main() { workload.MainOnNode(guest.Options{}, 2, measure) }

func measure(ctx context.Context, n workload.Node) ([]figure.Figure, error) {
	if err := startHolder(ctx, n); err != nil {
		return nil, err
	}
	alone, err := cpuRatio(ctx, n)
	if err != nil {
		return nil, err
	}
	if err := n.Crowd(ctx); err != nil {
		return nil, err
	}
	crowded, err := cpuRatio(ctx, n)
	return []figure.Figure{
		figure.AtMost("idle_cpu_vs_kubelet", max(alone, crowded), 0.25),
		figure.Of("idle_cpu_vs_kubelet_alone", alone),
		figure.Of("idle_cpu_vs_kubelet_32_neighbours", crowded),
	}, err
}

func startHolder(ctx context.Context, n workload.Node) error {
	if err := n.InstallDriver(ctx); err != nil {
		return err
	}
	size := workload.Size(2)
	if err := workload.CreateTemplate(ctx, n.Client, size); err != nil {
		return err
	}
	pod, err := n.Client.CoreV1().Pods(workload.Namespace).Create(ctx, workload.Holder(size), metav1.CreateOptions{})
	if err == nil {
		_, err = n.AwaitPod(ctx, pod.Namespace, pod.Name)
	}
	return err
}

// cpuRatio returns the daemon's CPU time over all samples, divided by the kubelet's.
func cpuRatio(ctx context.Context, n workload.Node) (float64, error) {
	time.Sleep(rest)
	var daemonSum, kubeletSum float64
	for range n.Repeats {
		output, err := n.Guest.Run(ctx, fmt.Sprintf(sampleScript, window.Seconds()))
		if err != nil {
			return 0, err
		}
		var daemon, kubelet float64
		if _, err := fmt.Sscan(output, &daemon, &kubelet); err != nil {
			return 0, fmt.Errorf("%q is not two CPU times: %w", output, err)
		}
		fmt.Printf("in %s: daemon %.2f s, kubelet %.2f s\n", window, daemon/1e6, kubelet/1e6)
		daemonSum, kubeletSum = daemonSum+daemon, kubeletSum+kubelet
	}
	return daemonSum / kubeletSum, nil
}
