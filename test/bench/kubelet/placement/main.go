// Command placement measures the driver's placement against the kubelet's static
// CPU policy.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"

	"github.com/dranuma/dranuma/test/bench/figure"
)

const (
	seeds         = 10
	claimsPerSeed = 5000
	// typicalCPUs is the machine on which speed is judged.
	typicalCPUs = 384
)

var (
	machineSizes = []int{128, typicalCPUs, 768}
	firstSeed    = flag.Uint64("seed", 1, "the first of the traces' seeds")
)

func main() { figure.Main(run) }

func run(ctx context.Context) ([]figure.Figure, error) {
	large := newMachine(10 * typicalCPUs)
	tenfold := &contender{machine: large, allocate: dranuma(large)}
	all := []*contender{tenfold}
	ours, theirs := map[int]*contender{}, map[int]*contender{}
	for _, cpus := range machineSizes {
		m := newMachine(cpus)
		ours[cpus] = &contender{machine: m, allocate: dranuma(m)}
		theirs[cpus] = &contender{machine: m, allocate: kubelet(m)}
		all = append(all, ours[cpus], theirs[cpus])
	}
	for i := range uint64(seeds) {
		if err := cmp.Or(ctx.Err(), race(*firstSeed+i, claimsPerSeed, all)); err != nil {
			return nil, err
		}
	}

	const row = "%5d %-8s %8.2f µs %6.2f%% split\n"
	fmt.Println(" CPUs             median")
	var splitRatios float64
	for _, cpus := range machineSizes {
		fmt.Printf(row, cpus, "kubelet", figure.Median(theirs[cpus].micros), theirs[cpus].splitPercent())
		fmt.Printf(row, cpus, "dranuma", figure.Median(ours[cpus].micros), ours[cpus].splitPercent())
		splitRatios += ours[cpus].splitPercent() / theirs[cpus].splitPercent()
	}
	fmt.Printf(row+"\n", large.CPUs.Len(), "dranuma", figure.Median(tenfold.micros), tenfold.splitPercent())

	typical := figure.Median(ours[typicalCPUs].micros)
	return []figure.Figure{
		figure.AtLeast("placement_speedup_vs_kubelet", figure.Median(theirs[typicalCPUs].micros)/typical, 20),
		figure.AtMost("placement_growth_10x", figure.Median(tenfold.micros)/typical, 12),
		figure.AtMost("l3_splits_vs_kubelet", splitRatios/float64(len(machineSizes)), 0.6),
	}, nil
}
