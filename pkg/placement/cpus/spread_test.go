package cpus

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

func TestSpread(t *testing.T) {
	// Siblings are n and n+12. The caches have cores 0-3, 4-7 and 8-11.
	m := synthetic.Spec{Cores: 12, Threads: 2, CoresPerL3: 4}.Machine()
	tests := []struct {
		name, reserved, held string
		cpus                 int
		want                 string
		shortfalls           []string
	}{
		{name: "one thread of each core", cpus: 3, want: "0-2"},
		{name: "a split that an empty device needs too is no shortfall", cpus: 6, want: "0-5"},
		{name: "wholly free cores beat fewer caches", held: "0-2,4-6,8-11", cpus: 2, want: "3,7", shortfalls: []string{"spans 2 L3 caches where 1 would do"}},
		{name: "a core with a reserved thread is not wholly free", reserved: "0", cpus: 3, want: "1-3"},
		{name: "a shared core beats doubling up", reserved: "2-11,14-23", held: "0", cpus: 2, want: "1,12", shortfalls: []string{"shares a core with another claim"}},
		{name: "threads double up when cores run out", cpus: 14, want: "0-13", shortfalls: []string{"doubles up 14 threads on 12 cores"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			layout := NewLayout(m, m.CPUs.Minus(mask.MustParse(tt.reserved)))
			got, err := layout.Place(m.CPUs.Minus(mask.MustParse(tt.held)), Request{CPUs: tt.cpus, Spread: true})
			if err != nil || got.CPUs.String() != tt.want || !slices.Equal(got.Shortfalls, tt.shortfalls) {
				t.Errorf("got %s %q, %v; want %s %q", got.CPUs, got.Shortfalls, err, tt.want, tt.shortfalls)
			}
		})
	}
}

func TestSpreadMatchesExhaustiveSearch(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		spec := synthetic.Spec{Cores: 1 + r.IntN(10), Threads: 1 + r.IntN(4), CoresPerL3: 1 + r.IntN(4)}
		m := spec.Machine()
		device := randomSubset(r, m.CPUs, 0.9)
		free := randomSubset(r, device, r.Float64())
		if free.IsZero() {
			continue
		}
		n := 1 + r.IntN(free.Len())
		got, err := NewLayout(m, device).Place(free, Request{CPUs: n, Spread: true})
		if err != nil || got.CPUs.Len() != n || !free.Contains(got.CPUs) {
			t.Fatalf("seed %d: %d of %s: got %s, %v", seed, n, free, got.CPUs, err)
		}
		usable := coresWhere(m.Cores, free.Overlaps)
		whole := coresWhere(m.Cores, free.Contains)
		cost := func(cores uint) []int {
			var caches uint
			for core := range m.Cores {
				caches |= (cores >> core & 1) << (core / spec.CoresPerL3)
			}
			return []int{-bits.OnesCount(cores), -bits.OnesCount(cores & whole), bits.OnesCount(caches)}
		}
		chosen := cost(coresWhere(m.Cores, got.CPUs.Overlaps))
		for other := usable; other != 0; other = (other - 1) & usable {
			if bits.OnesCount(other) <= n && slices.Compare(cost(other), chosen) < 0 {
				t.Fatalf("seed %d: %d of %s: %s costs %v, but cores %b cost %v", seed, n, free, got.CPUs, chosen, other, cost(other))
			}
		}
	}
}

// coresWhere returns a bit mask in which bit i is set if cores[i] passes the test.
func coresWhere(cores []mask.Set, test func(mask.Set) bool) (set uint) {
	for i, core := range cores {
		if test(core) {
			set |= 1 << i
		}
	}
	return set
}
