package figure

import (
	"math/rand/v2"
	"testing"
)

// noisyTurns returns turns whose subject takes 1.5 times as long as its control. Each sample has noise of its own, and
// the subject's samples of one turn also share some.
func noisyTurns(random *rand.Rand, count, samples int, shared float64) []Turn {
	turns := make([]Turn, count)
	for i := range turns {
		load := 1 + shared*random.NormFloat64()
		for range samples {
			turns[i].Subject = append(turns[i].Subject, 1.5*load*(1+0.05*random.NormFloat64()))
			turns[i].Control = append(turns[i].Control, 1+0.05*random.NormFloat64())
		}
	}
	return turns
}

func TestIntervalHasTheTrueRatioAndNarrowsWithMoreTurns(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	few, many := RatioOf(noisyTurns(random, 8, 1, 0)), RatioOf(noisyTurns(random, 80, 1, 0))
	for _, r := range []Ratio{few, many} {
		if r.Low > 1.5 || r.High < 1.5 || r.Value < r.Low || r.Value > r.High || r.Low < 1.3 || r.High > 1.7 {
			t.Errorf("got %+v, want an interval close around 1.5", r)
		}
	}
	if many.High-many.Low >= few.High-few.Low {
		t.Errorf("80 turns gave %+v, which is no narrower than %+v of 8", many, few)
	}
}

func TestIntervalCountsNoiseThatATurnShares(t *testing.T) {
	turns := noisyTurns(rand.New(rand.NewPCG(7, 7)), 5, 16, 0.2)
	var pooled Turn
	for _, turn := range turns {
		pooled = Turn{Subject: append(pooled.Subject, turn.Subject...), Control: append(pooled.Control, turn.Control...)}
	}
	if honest, naive := RatioOf(turns), RatioOf([]Turn{pooled}); honest.High-honest.Low < 1.5*(naive.High-naive.Low) {
		t.Errorf("five turns gave %+v, and their samples as one turn %+v; want the first much wider", honest, naive)
	}
}
