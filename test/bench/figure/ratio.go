package figure

import "math/rand/v2"

// resamples is how many times a [Ratio]'s interval draws from the samples.
const resamples = 10_000

// Turn has the samples that the two sides of a ratio gave at about the same time.
type Turn struct{ Subject, Control []float64 }

// Ratio is the median of a subject's samples divided by that of its control's, with a 95% confidence interval.
type Ratio struct{ Value, Low, High float64 }

// RatioOf returns the ratio over all turns. The interval is a percentile bootstrap. It draws whole turns first, and
// then samples within them, because the samples of one turn share the machine's load at that time.
func RatioOf(turns []Turn) Ratio {
	random := rand.New(rand.NewPCG(1, 1))
	ratios := make([]float64, resamples)
	for i := range ratios {
		drawn := resample(random, turns)
		for j, turn := range drawn {
			drawn[j] = Turn{Subject: resample(random, turn.Subject), Control: resample(random, turn.Control)}
		}
		ratios[i] = ratioOfMedians(drawn)
	}
	return Ratio{Value: ratioOfMedians(turns), Low: Quantile(ratios, 0.025), High: Quantile(ratios, 0.975)}
}

// Figures returns the ratio as a figure without a target, followed by the ends of its interval.
func (r Ratio) Figures(name string) []Figure {
	return []Figure{Of(name, r.Value), Of(name+"_low", r.Low), Of(name+"_high", r.High)}
}

// AtMost is [Ratio.Figures] for a ratio that should be target or less.
func (r Ratio) AtMost(name string, target float64) []Figure {
	figures := r.Figures(name)
	figures[0] = AtMost(name, r.Value, target)
	return figures
}

func ratioOfMedians(turns []Turn) float64 {
	var subject, control []float64
	for _, turn := range turns {
		subject, control = append(subject, turn.Subject...), append(control, turn.Control...)
	}
	return Median(subject) / Median(control)
}

// resample draws as many elements as there are, with replacement.
func resample[T any](random *rand.Rand, all []T) []T {
	drawn := make([]T, len(all))
	for i := range drawn {
		drawn[i] = all[random.IntN(len(all))]
	}
	return drawn
}
