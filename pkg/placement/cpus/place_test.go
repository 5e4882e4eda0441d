package cpus

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

func TestPlace(t *testing.T) {
	// Siblings are n and n+12. The caches have cores 0-3, 4-7 and 8-11.
	m := synthetic.Spec{Cores: 12, Threads: 2, CoresPerL3: 4}.Machine()
	const shared = "shares a core with another claim"
	tests := []struct {
		name, reserved, held string
		cpus                 int
		want                 string
		shortfalls           []string
	}{
		{name: "nothing takes nothing"},
		{name: "whole cores in one cache", cpus: 4, want: "0-1,12-13"},
		{name: "the fullest cache that fits", held: "4-5,16-17", cpus: 4, want: "6-7,18-19"},
		{name: "of two equal holes, the one beside a small claim", held: "0-1,12-13,4-5,16", cpus: 2, want: "6,18"},
		{name: "a whole cache rather than a split", held: "0,12", cpus: 8, want: "4-7,16-19"},
		{name: "an odd thread goes beside another", held: "0-1,12-13,9", cpus: 3, want: "8,20-21", shortfalls: []string{shared}},
		{name: "a reserved sibling is no holder", reserved: "0", cpus: 1, want: "12"},
		{name: "a split that an empty device needs too is no shortfall", cpus: 10, want: "0-4,12-16"},
		{name: "fewer cores beat fewer caches", held: "0-2,4-6,8-11", cpus: 4, want: "3,7,15,19", shortfalls: []string{"spans 2 L3 caches where 1 would do"}},
		{name: "single threads serve when nothing else is left", held: "0-11", cpus: 2, want: "12-13", shortfalls: []string{"uses 2 cores where 1 would do", shared}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			layout := NewLayout(m, m.CPUs.Minus(mask.MustParse(tt.reserved)))
			got, err := layout.Place(m.CPUs.Minus(mask.MustParse(tt.held)), Request{CPUs: tt.cpus})
			if err != nil || got.CPUs.String() != tt.want || !slices.Equal(got.Shortfalls, tt.shortfalls) {
				t.Errorf("got %s %q, %v; want %s %q", got.CPUs, got.Shortfalls, err, tt.want, tt.shortfalls)
			}
		})
	}
}

func TestPlaceRefusesWhatIsNotFree(t *testing.T) {
	m := synthetic.Spec{Cores: 4}.Machine()
	for _, device := range []mask.Set{{}, mask.Of(1, 2)} {
		for _, n := range []int{-1, 3, 1 << 30} {
			if got, err := NewLayout(m, device).Place(m.CPUs, Request{CPUs: n}); err == nil {
				t.Errorf("%d CPUs of %q: got %s, want an error", n, device, got.CPUs)
			}
		}
	}
}

func TestPlaceMatchesExhaustiveSearch(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		spec := synthetic.Spec{Cores: 1 + r.IntN(10), Threads: 1 + r.IntN(4), CoresPerL3: 1 + r.IntN(4)}
		m := spec.Machine()
		device := randomSubset(r, m.CPUs, 0.9)
		free := randomSubset(r, device, r.Float64())
		if free.IsZero() {
			continue
		}
		n := 1 + r.IntN(free.Len())
		got, err := NewLayout(m, device).Place(free, Request{CPUs: n})
		if err != nil || got.CPUs.Len() != n || !free.Contains(got.CPUs) {
			t.Fatalf("seed %d: %d of %s: got %s, %v", seed, n, free, got.CPUs, err)
		}
		var threads []int
		for _, core := range m.Cores {
			threads = append(threads, core.Intersect(free).Len())
		}
		wantCores, wantCaches := fewest(threads, spec.CoresPerL3, n)
		cores, caches := touched(m.Cores, got.CPUs), touched(m.L3Caches, got.CPUs)
		if exact := spec.Threads <= 2 || wantCaches == 1; cores != wantCores || (exact && caches != wantCaches) {
			t.Errorf("seed %d: %d of %s: %s has %d cores and %d caches, want %d and %d", seed, n, free, got.CPUs, cores, caches, wantCores, wantCaches)
		}
	}
}

func TestDistanceDecidesOnlyAmongEquallyGoodPlacements(t *testing.T) {
	moved := 0
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		m := synthetic.Spec{Cores: 2 + r.IntN(14), Threads: 1 + r.IntN(4), CoresPerL3: 1 + r.IntN(4)}.Machine()
		layout, free, goal := NewLayout(m, m.CPUs), randomSubset(r, m.CPUs, 0.4+r.Float64()), m.L3Caches[r.IntN(len(m.L3Caches))]
		req := Request{CPUs: min(free.Len(), 1+r.IntN(10)), Spread: r.IntN(4) == 0}
		plain, _ := layout.Place(free, req)
		within, tooSmall := layout.Place(free.Intersect(goal), req)
		req.Distance = func(cpu int) int64 {
			if goal.Has(cpu) {
				return 0
			}
			return 1
		}
		got, err := layout.Place(free, req)
		if err != nil || got.CPUs.Len() != req.CPUs || !free.Contains(got.CPUs) {
			t.Fatalf("seed %d: %d of %s: got %s, %v", seed, req.CPUs, free, got.CPUs, err)
		}
		cores := touched(m.Cores, plain.CPUs)
		if touched(m.Cores, got.CPUs) != cores || touched(m.L3Caches, got.CPUs) > touched(m.L3Caches, plain.CPUs) || len(got.Shortfalls) > len(plain.Shortfalls) {
			t.Errorf("seed %d: %s %q is worse than %s %q", seed, got.CPUs, got.Shortfalls, plain.CPUs, plain.Shortfalls)
		}
		if tooSmall == nil && !req.Spread && touched(m.Cores, within.CPUs) == cores && !goal.Contains(got.CPUs) {
			t.Errorf("seed %d: got %s, though %s is as good and nearer", seed, got.CPUs, within.CPUs)
		}
		if got.CPUs != plain.CPUs {
			moved++
		}
	}
	if moved == 0 {
		t.Error("distance never made a difference")
	}
}

func TestPlaceKeepsWholeCoresWhole(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		spec := synthetic.Spec{Cores: 1 + r.IntN(40), Threads: 1 + r.IntN(8), CoresPerL3: 1 + r.IntN(8)}
		m := spec.Machine()
		free := m.Cores[0]
		for _, core := range m.Cores {
			if r.IntN(2) == 0 {
				free = free.Union(core)
			}
		}
		cores := 1 + r.IntN(free.Len()/spec.Threads)
		got, err := NewLayout(m, m.CPUs).Place(free, Request{CPUs: cores * spec.Threads})
		if err != nil || got.CPUs.Len() != cores*spec.Threads || touched(m.Cores, got.CPUs) != cores {
			t.Errorf("seed %d: %d cores of %s: got %s, %v", seed, cores, free, got.CPUs, err)
		}
	}
}

// fewest returns the fewest cores that hold n CPUs, and the fewest caches for that many cores, by
// trying every set of cores. threads has each core's number of free threads.
func fewest(threads []int, coresPerL3, n int) (cores, caches int) {
	best := []int{len(threads) + 1, 0}
	for set := range uint(1) << len(threads) {
		cpus, used := 0, uint(0)
		for core, free := range threads {
			if set&(1<<core) != 0 {
				cpus, used = cpus+free, used|1<<(core/coresPerL3)
			}
		}
		if cost := []int{bits.OnesCount(set), bits.OnesCount(used)}; cpus >= n && slices.Compare(cost, best) < 0 {
			best = cost
		}
	}
	return best[0], best[1]
}

func touched(groups []mask.Set, cpus mask.Set) (n int) {
	for _, group := range groups {
		if group.Overlaps(cpus) {
			n++
		}
	}
	return n
}

func randomSubset(r *rand.Rand, of mask.Set, share float64) (subset mask.Set) {
	for cpu := range of.All() {
		if r.Float64() < share {
			subset.Add(cpu)
		}
	}
	return subset
}

func BenchmarkPlace(b *testing.B) {
	for _, cpus := range []int{192, 1920} {
		b.Run(fmt.Sprint(cpus), func(b *testing.B) {
			m := synthetic.Spec{Cores: cpus / 2, Threads: 2, CoresPerL3: 8}.Machine()
			layout, free := NewLayout(m, m.CPUs), randomSubset(rand.New(rand.NewPCG(1, 0)), m.CPUs, 0.7)
			for b.Loop() {
				if _, err := layout.Place(free, Request{CPUs: 8}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
