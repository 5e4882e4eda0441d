// Command allocator measures how long the scheduler's allocator takes to say whether a converted pod fits a part-full
// node. The control is the same claim with its requests for memory last in each part.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/test/bench/figure"
)

const (
	// limit is the scheduler's default for the time that the allocator may take on one node.
	limit = 10 * time.Second
	// target is the share of the limit that a search may take.
	target = 0.1
)

var (
	trials = flag.Int("trials", 500, "pods of each kind")
	seed   = flag.Uint64("seed", 1, "picks other pods and nodes")
)

var kinds = []kind{
	{"dedicated", deviceclass.Dedicated, 1, 1},
	{"dedicated_2_to_8_parts", deviceclass.Dedicated, 2, 8},
	{"l3", deviceclass.L3, 1, 1},
	{"l3_2_to_4_parts", deviceclass.L3, 2, 4},
	{"l3_5_to_8_parts", deviceclass.L3, 5, 8},
}

func main() { figure.Main(run) }

func run(ctx context.Context) ([]figure.Figure, error) {
	var figures []figure.Figure
	var slow, slowControls float64
	for _, k := range kinds {
		t, err := measure(ctx, k)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%s: %d of %d fit; %d are over the target, and %d controls; the slowest has %s\n",
			k.name, t.fitting, *trials, t.slow, t.slowControls, t.slowest)
		figures = append(figures, figure.AtMost("allocator_worst_vs_limit_"+k.name, t.worst, target))
		slow, slowControls = slow+float64(t.slow), slowControls+float64(t.slowControls)
	}
	figures = append(figures,
		figure.Of("allocator_slow_pods", slow), figure.Of("allocator_slow_pods_memory_last", slowControls))
	return figures, nil
}

// tally sums up the trials of one kind. Times are shares of the scheduler's limit.
type tally struct {
	fitting, slow, slowControls int
	worst                       float64
	slowest                     string
}

func measure(ctx context.Context, k kind) (sum tally, _ error) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *trials {
		t, err := newTrial(random, k)
		if err != nil {
			return sum, err
		}
		fits, took, err := t.search(t.claim, limit)
		// The control is cut short once it has missed the target, because many take the whole limit.
		controlFits, controlTook, controlErr := t.search(memoryLast(t.claim), limit/9)
		if err := errors.Join(err, controlErr, ctx.Err()); err != nil {
			return sum, fmt.Errorf("%s: %w", t.description, err)
		}
		if fits != controlFits && max(took, controlTook) <= target {
			return sum, fmt.Errorf("%s: the order of the requests decides whether the pod fits", t.description)
		}
		if took > sum.worst {
			sum.worst, sum.slowest = took, t.description
		}
		sum.fitting += count(fits)
		sum.slow += count(took > target)
		sum.slowControls += count(controlTook > target)
	}
	return sum, nil
}

// search runs the allocator, and returns its answer and its time as a share of the scheduler's limit.
func (t trial) search(claim *resourceapi.ResourceClaim, timeout time.Duration) (fits bool, took float64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	start := time.Now()
	if fits, err = t.view.Fits(ctx, claim); errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return fits, time.Since(start).Seconds() / limit.Seconds(), err
}

// memoryLast returns a copy of a claim whose parts are in the order of their names, each with its memory last.
func memoryLast(claim *resourceapi.ResourceClaim) *resourceapi.ResourceClaim {
	key := func(r resourceapi.DeviceRequest) (part string, isMemory int) {
		_, hasCPUs := r.Exactly.Capacity.Requests[v1alpha1.CapacityCPU]
		if prefix, _, _ := strings.Cut(r.Name, "-"); strings.HasPrefix(prefix, "part") {
			part = prefix
		}
		return part, count(!hasCPUs)
	}
	control := claim.DeepCopy()
	slices.SortStableFunc(control.Spec.Devices.Requests, func(a, b resourceapi.DeviceRequest) int {
		partA, memoryA := key(a)
		partB, memoryB := key(b)
		return cmp.Or(strings.Compare(partA, partB), memoryA-memoryB)
	})
	return control
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
