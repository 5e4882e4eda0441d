package policy

import (
	"slices"
	"testing"
)

// replayed has, for each period of a simulation, the CPUs that reclaimed containers used, 1 if they were squeezed,
// and the headroom.
type replayed struct {
	reclaimed []float64
	squeezed  []int
	headroom  []int64
}

// replayReclaimed simulates a NUMA node of 8 CPUs, on which reclaimed containers use all the time that they can get.
// demand has the CPUs that other pods want in each period. Unless they are squeezed, the reclaimed containers get at
// least the fraction share of the CPUs, as they do when they are in another QoS class. The other pods always have at
// least the pressure background, which no squeeze relieves.
func replayReclaimed(demand []float64, share, background float64) (r replayed) {
	const all, claimed = 8.0, 2.0
	var p Policy = Default{}
	var d Decision
	for _, want := range demand {
		want = min(want, all)
		reclaimed, squeezed := max(all-want, share*all), 0
		if ration, ok := d.Rations[0]; ok {
			reclaimed, squeezed = min(reclaimed, max(0.01, claimed*float64(ration)/1000)), 1
		}
		others := min(want, all-reclaimed)
		d, p = p.Decide(Sample{Elapsed: period, CPUs: map[int]CPUs{0: {
			Count: all, Idle: all - others - reclaimed, Reclaimed: reclaimed, Claimed: claimed,
			Pressure: max(background, 1-others/max(want, 0.01)),
		}}})
		r.reclaimed, r.squeezed, r.headroom = append(r.reclaimed, reclaimed), append(r.squeezed, squeezed), append(r.headroom, d.Headroom[0])
	}
	return r
}

func TestSqueezeTakesTwoPeriodsAndEndsWithTheLoad(t *testing.T) {
	for share := 0.03; share < 0.95; share += 0.05 {
		r := replayReclaimed(slices.Concat(level(10, 0.2), level(300, 8), level(20, 0.2)), share, 0)
		if most := slices.Max(r.reclaimed[12:310]); most > 0.02*8 {
			t.Errorf("share %.2f: reclaimed containers use up to %.2f CPUs under full load", share, most)
		}
		if least := slices.Min(slices.Concat(r.reclaimed[:10], r.reclaimed[311:])); least < 0.9*7.8 {
			t.Errorf("share %.2f: reclaimed containers get only %.2f CPUs of a quiet node", share, least)
		}
		if changes, _ := turns(r.squeezed); changes != 2 {
			t.Errorf("share %.2f: the squeeze starts or ends %d times, want 2", share, changes)
		}
	}
}

func TestSqueezeEndsWithTheLoadThoughReclaimedContainersFillTheCPUs(t *testing.T) {
	var p Policy = Default{}
	var d Decision
	observe := func(load CPUs) {
		load.Count, load.Claimed = 8, 2
		d, p = p.Decide(Sample{Elapsed: period, CPUs: map[int]CPUs{0: load}})
	}
	observe(CPUs{Reclaimed: 3, Pressure: 0.5})
	if len(d.Rations) == 0 {
		t.Fatal("other pods wait, and nothing is rationed")
	}
	// The other pods stop. The reclaimed containers are slow to use their first raise, so they get a second, and
	// from then on leave almost no idle time.
	observe(CPUs{Idle: 6})
	observe(CPUs{Idle: 2.75, Reclaimed: 5.25})
	for range calmPeriods {
		observe(CPUs{Idle: 0.05, Reclaimed: 7.95})
	}
	if len(d.Rations) > 0 {
		t.Errorf("got the rations %v with no other load, want none", d.Rations)
	}
}

func TestReclaimedGetsWhatOthersLeave(t *testing.T) {
	tests := []struct {
		name       string
		demand     []float64
		background float64
		// changes is how often the squeeze may start or end, and got the least part of the
		// spare time that reclaimed containers must get.
		changes int
		got     float64
	}{
		{"a quiet node", level(100, 0.2), 0.1, 0, 0.99},
		{"a neighbour that waits whatever is done", level(100, 0.5), 0.9, 1, 0.9},
		{"a spike", slices.Concat(level(10, 1), level(1, 8), level(100, 1)), 0, 2, 0.95},
		{"a steady load", level(100, 6), 0, 1, 0.75},
		{"noise", noise(1, 100, 6, 0.3), 0, 1, 0.5},
		// A squeeze that has been calm for ten minutes is lifted on trial.
		{"a daily wave", day(0.5, 8), 0, 40, 0.9},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := replayReclaimed(test.demand, 0.4, test.background)
			var spare, got, stolen, wanted float64
			for i, want := range test.demand {
				left := max(0, 8-want)
				spare, got, stolen, wanted = spare+left, got+min(left, r.reclaimed[i]), stolen+max(0, r.reclaimed[i]-left), wanted+want
			}
			changes, _ := turns(r.squeezed)
			t.Logf("%d changes, %.3f of the spare time, %.3f of the others' time", changes, got/spare, stolen/wanted)
			if changes > test.changes || got < test.got*spare || stolen > 0.03*wanted {
				t.Errorf("want at most %d changes, %.2f of the spare time and at most 0.03 of the others'", test.changes, test.got)
			}
		})
	}
}

func TestHeadroomIsTheSmoothedSpareTime(t *testing.T) {
	step := replayReclaimed(slices.Concat(level(30, 1), level(60, 5)), 0, 0).headroom
	if step[0] != 0 || step[1] != 7000 || step[30] < 6500 || step[89] < 3000 || step[89] > 3500 {
		t.Errorf("from 7 spare CPUs to 3, the headroom is %v", step)
	}
	if changes, _ := turns(replayReclaimed(noise(1, 2000, 3, 0.4), 0, 0).headroom[20:]); changes > 2 {
		t.Errorf("noise changes the headroom %d times", changes)
	}
	wave := replayReclaimed(day(0.5, 8), 0, 0).headroom
	if _, reversals := turns(wave[1:]); reversals != 1 || wave[len(wave)/2] != 0 {
		t.Errorf("over a day the headroom is %v, want it to fall to nothing and rise", slices.Compact(wave))
	}
}
