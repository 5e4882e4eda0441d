package policy

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

const period = 5 * time.Second

// trace returns the values of a function for the periods 0 to n-1.
func trace(n int, at func(i int) float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = at(i)
	}
	return values
}

func level(n int, value float64) []float64 { return slices.Repeat([]float64{value}, n) }

func noise(seed uint64, n int, mean, deviation float64) []float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	return trace(n, func(int) float64 { return max(0, mean+deviation*random.NormFloat64()) })
}

// day returns a load for each period of 24 hours. The load rises smoothly from low to high, and falls back.
func day(low, high float64) []float64 {
	n := int(24 * time.Hour / period)
	return trace(n, func(i int) float64 { return low + (high-low)*(1-math.Cos(2*math.Pi*float64(i)/float64(n)))/2 })
}

// turns counts how often a series changes, and how many of those changes reverse the direction of the previous change.
func turns[T int | int64](series []T) (changes, reversals int) {
	var last T
	for i := 1; i < len(series); i++ {
		if step := series[i] - series[i-1]; step != 0 {
			if changes++; step*last < 0 {
				reversals++
			}
			last = step
		}
	}
	return changes, reversals
}

// replayPool simulates a pool of 2 to 16 CPUs under the default policy. It takes the CPUs that are wanted in each
// period, and returns the pool's size in each. In this model, pressure starts when the pool is 80% busy.
func replayPool(demand []float64) []int {
	var p Policy = Default{}
	sizes, size := make([]int, len(demand)), 2
	for i, want := range demand {
		sizes[i] = size
		pool := PoolLoad{Floor: 2, Size: size, Max: 16, Use: min(want, float64(size)), Pressure: min(1, max(0, want/float64(size)-0.8))}
		var d Decision
		d, p = p.Decide(Sample{Elapsed: period, Pools: map[string]PoolLoad{"web": pool}})
		size = d.Sizes["web"]
	}
	return sizes
}

func TestPoolMeetsAStepWithinTwoPeriodsAndSettles(t *testing.T) {
	for want := 0.5; want < 24; want += 0.1 {
		sizes := replayPool(slices.Concat(level(10, 0.5), level(200, want), level(10, 0.5)))
		if least := slices.Min(sizes[12:210]); float64(least) < min(want, 16) {
			t.Errorf("a step to %.1f CPUs has only %d after two periods", want, least)
		}
		if changes, _ := turns(sizes[20:210]); changes > 0 || float64(sizes[20]) > max(2, 2*want+1) {
			t.Errorf("a step to %.1f CPUs settles at %d, and changes %d more times", want, sizes[20], changes)
		}
		if sizes[215] != sizes[209] || sizes[216] != 2 {
			t.Errorf("after a step to %.1f CPUs the sizes are %v, want the floor after six periods", want, sizes[209:])
		}
	}
}

func TestPoolDoesNotOscillate(t *testing.T) {
	tests := []struct {
		name      string
		demand    []float64
		reversals int
		// short is the most periods in which the pool may be smaller than the demand.
		short int
	}{
		{"a spike", slices.Concat(level(10, 1), level(1, 12), level(100, 1)), 1, 1},
		{"a spike in every minute", slices.Repeat(slices.Concat(level(11, 1), level(1, 12)), 100), 2, 2},
		{"a daily wave", day(0.5, 14), 1, 0},
		{"noise below the floor", noise(1, 2000, 1, 0.2), 0, 0},
		{"noise around the floor", noise(2, 2000, 2, 0.3), 4, 1},
		{"noise far above the floor", noise(3, 2000, 6, 0.6), 4, 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sizes, short := replayPool(test.demand), 0
			for i, size := range sizes {
				if float64(size) < test.demand[i] {
					short++
				}
			}
			changes, reversals := turns(sizes)
			t.Logf("%d changes, %d reversals, %d periods short", changes, reversals, short)
			if reversals > test.reversals || short > test.short {
				t.Errorf("want at most %d reversals and %d periods short: %v", test.reversals, test.short, slices.Compact(sizes))
			}
		})
	}
}

func TestPoolGrowsOnlyWhenBusyAndWaiting(t *testing.T) {
	tests := []struct {
		name string
		pool PoolLoad
		want int
	}{
		{"waiting on idle CPUs", PoolLoad{Floor: 2, Size: 2, Max: 8, Use: 0.5, Pressure: 0.9}, 2},
		{"full without waiting", PoolLoad{Floor: 2, Size: 2, Max: 8, Use: 2}, 2},
		{"nearly full takes what it needs", PoolLoad{Floor: 2, Size: 2, Max: 8, Use: 1.9, Pressure: 0.2}, 3},
		{"full doubles", PoolLoad{Floor: 2, Size: 2, Max: 8, Use: 2, Pressure: 0.2}, 4},
		{"severe pressure takes the maximum", PoolLoad{Floor: 2, Size: 2, Max: 8, Use: 2, Pressure: 0.9}, 8},
		{"the maximum is the floor", PoolLoad{Floor: 2, Size: 2, Max: 2, Use: 2, Pressure: 0.9}, 2},
	}
	for _, test := range tests {
		if d, _ := (Default{}).Decide(Sample{Pools: map[string]PoolLoad{"web": test.pool}}); d.Sizes["web"] != test.want {
			t.Errorf("%s: got %d CPUs, want %d", test.name, d.Sizes["web"], test.want)
		}
	}
}

func TestDecideLeavesItsReceiverAlone(t *testing.T) {
	s := Sample{
		Elapsed: period, MemoryPressure: 1,
		Pools: map[string]PoolLoad{"web": {Floor: 2, Size: 2, Max: 8, Use: 2, Pressure: 0.2}},
		CPUs:  map[int]CPUs{0: {Count: 4, Reclaimed: 2, Claimed: 2, Pressure: 0.2}},
	}
	var p Policy = Default{}
	for range 10 {
		first, _ := p.Decide(s)
		second, next := p.Decide(s)
		if p = next; !reflect.DeepEqual(first, second) {
			t.Fatalf("one policy decided %+v, and then %+v", first, second)
		}
	}
}
