package qos

import (
	"maps"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

const poolA, poolB = "numa0-pool-a", "numa0-pool-b"

// twoPools returns a machine with two pools. Core n has the CPUs n and n+8, and cores 3 to 7 can be lent.
func twoPools() *placement.Placer {
	return placement.NewPlacer(synthetic.Spec{Cores: 8, Threads: 2}.Machine(), &offer.Offer{Ordinary: mask.Range(0, 15), Devices: []offer.Device{
		{Name: "numa0", Tier: v1alpha1.TierDedicated, CPUs: mask.MustParse("3-7,11-15")},
		{Name: poolA, Tier: v1alpha1.TierShared, CPUs: mask.Of(1, 9), MaxCPUs: 10},
		{Name: poolB, Tier: v1alpha1.TierShared, CPUs: mask.Of(2, 10), MaxCPUs: 10},
	}})
}

func TestLend(t *testing.T) {
	both := func(lists [2]string) map[string]mask.Set {
		cpus := map[string]mask.Set{poolA: mask.MustParse(lists[0]), poolB: mask.MustParse(lists[1])}
		maps.DeleteFunc(cpus, func(_ string, cpus mask.Set) bool { return cpus.IsZero() })
		return cpus
	}
	tests := []struct {
		name, held   string
		a, b         int
		before, want [2]string
	}{
		{name: "nothing at the floor", a: 2, before: [2]string{"7", "6"}},
		{name: "the highest core first", a: 5, want: [2]string{"7,14-15"}},
		{name: "whole cores before split ones", held: "7", a: 4, want: [2]string{"6,14"}},
		{name: "a started core is completed", a: 4, before: [2]string{"3"}, want: [2]string{"3,11"}},
		{name: "CPUs stay although higher ones are free", a: 4, before: [2]string{"3,11"}, want: [2]string{"3,11"}},
		{name: "shrinking keeps a whole core", a: 4, before: [2]string{"3,11,15"}, want: [2]string{"3,11"}},
		{name: "a CPU that a claim took is replaced", held: "7,15", a: 4, before: [2]string{"7,15"}, want: [2]string{"6,14"}},
		{name: "no more than the maximum", a: 99, want: [2]string{"4-7,12-15"}},
		{name: "nothing when all is held", held: "3-7,11-15", a: 10, before: [2]string{"7"}},
		{name: "a latecomer gets half", held: "3,11", a: 10, b: 10, before: [2]string{"4-7,12-15"}, want: [2]string{"6-7,14-15", "4-5,12-13"}},
		{name: "what one does not want goes to the other", a: 4, b: 10, want: [2]string{"7,15", "3-6,11-14"}},
	}
	for _, test := range tests {
		got := lend(twoPools(), mask.MustParse(test.held), both(test.before), map[string]int{poolA: test.a, poolB: test.b})
		if !maps.Equal(got, both(test.want)) {
			t.Errorf("%s: got %v, want %q", test.name, got, test.want)
		}
	}
}
