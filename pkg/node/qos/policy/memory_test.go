package policy

import (
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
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

// replayMemory simulates two NUMA nodes with 1000 bytes each, on which claims use none of the memory that they were
// promised. Ordinary pods divide their demand evenly between the open NUMA nodes, and their pages move at once. It
// returns the sequence of states, without repetitions.
func replayMemory(demand []float64, promised [2]int64, closed mask.Set) (states []string) {
	var p Policy = Default{}
	for _, want := range demand {
		s := Sample{Memory: map[int]Memory{}}
		for id := range 2 {
			m := Memory{Total: 1000, Promised: promised[id], Unused: promised[id], Closed: closed.Has(id)}
			if !m.Closed {
				m.Ordinary = min(1000, int64(want)/int64(2-closed.Len()))
			}
			m.Available = 1000 - m.Ordinary
			s.Memory[id] = m
		}
		var d Decision
		d, p = p.Decide(s)
		closed = d.Closed
		switch {
		case !d.Closed.IsZero():
			states = append(states, "closed "+d.Closed.String())
		case !d.Exposed.IsZero():
			states = append(states, "exposed "+d.Exposed.String())
		default:
			states = append(states, "open")
		}
	}
	return slices.Compact(states)
}

func TestMemoryIsProtectedWithoutFlapping(t *testing.T) {
	one := [2]int64{800, 0}
	tests := []struct {
		name     string
		demand   []float64
		promised [2]int64
		closed   mask.Set
		want     []string
	}{
		{name: "room for all", demand: level(100, 200), promised: one, want: []string{"open"}},
		{name: "nothing promised", demand: level(100, 1990), want: []string{"open"}},
		{name: "the memory that closing frees does not reopen", demand: level(500, 500), promised: one, want: []string{"open", "closed 0"}},
		{name: "a step and back", demand: slices.Concat(level(50, 500), level(50, 100)), promised: one, want: []string{"open", "closed 0", "open"}},
		{name: "a spike", demand: slices.Concat(level(5, 100), level(1, 600), level(50, 100)), promised: one, want: []string{"open"}},
		{name: "noise at the threshold", demand: noise(1, 2000, 320, 30), promised: one, want: []string{"open", "closed 0"}},
		{name: "a daily wave", demand: day(50, 700), promised: one, want: []string{"open", "closed 0", "open"}},
		{name: "no room elsewhere", demand: level(100, 1000), promised: one, want: []string{"open", "exposed 0"}},
		{name: "the other fills up", demand: slices.Concat(level(20, 500), level(200, 990)), promised: one, want: []string{"open", "closed 0", "open", "exposed 0"}},
		{name: "never all", demand: level(100, 500), promised: [2]int64{800, 800}, want: []string{"open", "exposed 0-1"}},
		{name: "closed before a restart", demand: level(100, 500), promised: one, closed: mask.Of(0), want: []string{"closed 0"}},
		{name: "the claim has ended", demand: level(100, 500), closed: mask.Of(0), want: []string{"closed 0", "open"}},
	}
	for _, test := range tests {
		if got := replayMemory(test.demand, test.promised, test.closed); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
