// Command reclaim measures how much CPU time a pod on reclaimed time gets on the
// testbed's node: when nothing else wants the CPUs, and when other pods want them all.
package main

import (
	"context"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

// The node's own daemons stay on the reserved CPUs, and the measured pods off them.
// Under emulation those daemons use more than a CPU, so no CPU that they share is idle.
const (
	reserved   = "0-1"
	nodeConfig = `{"reclaimed": true, "reserved": {"cpus": "` + reserved + `"}, "strictReservation": true,
		"nodeAgents": [{"namespace": "` + testbed.DriverNamespace + `"}]}`
)

func main() {
	workload.MainOnNode(guest.Options{}, 3, func(ctx context.Context, n workload.Node) ([]figure.Figure, error) {
		if err := n.InstallDriver(ctx, "--set-json=nodeConfig="+nodeConfig); err != nil {
			return nil, err
		}
		if _, err := n.Guest.Run(ctx, "systemctl set-property --runtime system.slice AllowedCPUs="+reserved); err != nil {
			return nil, err
		}
		return node{n}.measure(ctx)
	})
}
