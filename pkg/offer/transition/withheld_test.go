package transition

import (
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

func TestNextWhenTheHostTakesCPUs(t *testing.T) {
	for _, tc := range []struct {
		name, withheld, held string
		config               v1alpha1.NodeConfig
		atOnce, settled      string
	}{
		{name: "they do not retire", withheld: "2-3", atOnce: "1 4-7", settled: "1 4-7"},
		{name: "nor does a held one", withheld: "2", held: "2", atOnce: "1,3 4-7", settled: "1,3 4-7"},
		{name: "ordinary pods get their new CPU at once", withheld: "0", atOnce: "2-3 4-7", settled: "2-3 4-7"},
		{name: "ordinary pods get a free CPU while theirs is held", withheld: "0", held: "1-3", atOnce: "2-3 5-7 (numa0 1)", settled: "2-3 5-7"},
		{name: "a floor moves once its new CPUs are free", withheld: "7", config: pooling("a"), atOnce: "1-3 4-5 (numa1 6) (numa1-pool-a )", settled: "1-3 4-5 6"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			from := offerOf(t, tc.config)
			target, err := offer.Compute(testMachine, tc.config, offer.Kubelet{Withheld: offer.Withholdings{{CPUs: mask.MustParse(tc.withheld)}}})
			if err != nil {
				t.Fatal(err)
			}
			usage := Usage{Held: map[string]mask.Set{"numa0": mask.MustParse(tc.held)}}
			state := State{Offer: from}
			for i, want := range []string{tc.atOnce, tc.atOnce, tc.settled, tc.settled} {
				usage.Settled = i >= 2
				if state = Next(state, target, testMachine, usage); summary(state) != want {
					t.Errorf("step %d: %s, want %s", i, summary(state), want)
				}
				if state.unclaimable(usage).IsZero() || state.Offer.Ordinary.Overlaps(target.Withheld) {
					t.Errorf("step %d: ordinary pods have CPUs %s, and can count on %q", i, state.Offer.Ordinary, state.unclaimable(usage))
				}
			}
			for range 2 {
				state = Next(state, from, testMachine, usage)
			}
			if got, want := summary(state), summary(State{Offer: from}); got != want {
				t.Errorf("once the CPUs are back: %s, want %s", got, want)
			}
		})
	}
}
