package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dranuma/dranuma/test/testbed"
)

// turnScript prints two readings, each the uptime and then every cgroup's CPU time. It
// reads with builtins, because starting a process on a busy node can take a second.
const turnScript = `
cgroups='%s'
# The loops are the processes that have stopped themselves.
pids=$(for pid in $(for c in $cgroups; do cat $c/cgroup.procs; done); do
	if grep -q '^State:.T' /proc/$pid/status; then echo $pid; fi
done)
reading() {
	read -r now rest </proc/uptime; echo $now
	for c in $cgroups; do read -r name usec <$c/cpu.stat; echo $usec; done
}
kill -CONT $pids; reading; sleep %.0f; reading; kill -STOP $pids
`

// turn runs the pods' loops together, and returns how many CPUs each pod used on average.
func (n node) turn(ctx context.Context, length time.Duration, pods ...loops) ([]float64, error) {
	var cgroups []string
	for _, pod := range pods {
		cgroups = append(cgroups, pod.cgroup)
	}
	output, err := n.Guest.Run(ctx, fmt.Sprintf(turnScript, strings.Join(cgroups, " "), length.Seconds()))
	if err != nil {
		return nil, err
	}
	return usedCPUs(output, len(pods))
}

func usedCPUs(readings string, pods int) ([]float64, error) {
	var numbers []float64
	for word := range strings.FieldsSeq(readings) {
		number, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	if len(numbers) != 2*(1+pods) {
		return nil, fmt.Errorf("%q is not two readings of %d pods", readings, pods)
	}
	from, to := numbers[:1+pods], numbers[1+pods:]
	used := make([]float64, pods)
	for i := range used {
		used[i] = (to[1+i] - from[1+i]) / 1e6 / (to[0] - from[0])
	}
	return used, nil
}

func (n node) awaitUnrationed(ctx context.Context, pod loops) error {
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		quota, err := n.Guest.Run(ctx, "cat "+pod.cgroup+"/cpu.max")
		if err == nil && !strings.HasPrefix(quota, "max") {
			return fmt.Errorf("pod %s still has the quota %s", pod.name, quota)
		}
		return err
	})
}
