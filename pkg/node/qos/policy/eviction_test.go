package policy

import (
	"slices"
	"testing"
)

func TestEvictionNeedsLastingPressureAndShortage(t *testing.T) {
	tests := []struct {
		name      string
		pressure  []float64
		available float64
		want      []int
	}{
		{"both last", level(35, 0.5), 0.02, []int{5, 17, 29}},
		{"a pod at its own limit", level(35, 0.5), 0.5, nil},
		{"full memory that nobody waits for", level(35, 0), 0.02, nil},
		{"pressure that comes and goes", slices.Repeat([]float64{1, 1, 1, 1, 1, 0}, 6), 0.02, nil},
		{"one eviction helps", slices.Concat(level(10, 0.5), level(25, 0)), 0.02, []int{5}},
	}
	for _, test := range tests {
		var p Policy = Default{}
		var got []int
		for i, pressure := range test.pressure {
			var d Decision
			if d, p = p.Decide(Sample{MemoryPressure: pressure, MemoryAvailable: test.available}); d.Evict {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: evictions in periods %v, want %v", test.name, got, test.want)
		}
	}
}
