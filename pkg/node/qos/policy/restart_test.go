package policy

import "testing"

func TestNewPolicyTakesOverWhatIsInForce(t *testing.T) {
	// Nothing waits, so a policy that started from nothing would neither lend nor ration.
	sample := Sample{
		Pools: map[string]PoolLoad{"web": {Floor: 1, Size: 6, Max: 8, Use: 4}},
		CPUs:  map[int]CPUs{0: {Count: 8, Idle: 0.4, Reclaimed: 1, Claimed: 4, Rationed: true, Ration: 250}},
	}
	var p Policy = Default{}
	for period := range 3 * calmPeriods {
		var d Decision
		if d, p = p.Decide(sample); d.Sizes["web"] != 6 || d.Rations[0] != 250 {
			t.Fatalf("period %d: got the sizes %v and the rations %v, want 6 and 250", period, d.Sizes, d.Rations)
		}
	}
}

func TestRationThatWasTakenOverEndsSoonIfTheLoadHasPassed(t *testing.T) {
	// Other pods left 1 of 8 CPUs idle when the ration was set, and use only 3 now.
	load := CPUs{Count: 8, Idle: 4, Reclaimed: 1, Claimed: 4, Rationed: true, Ration: 250}
	var p Policy = Default{}
	var d Decision
	for range calmPeriods {
		d, p = p.Decide(Sample{CPUs: map[int]CPUs{0: load}})
		load.Idle, load.Reclaimed = 0.4, 4.6
	}
	if len(d.Rations) > 0 {
		t.Errorf("got the rations %v, want none", d.Rations)
	}
}
