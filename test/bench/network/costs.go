package main

import "fmt"

// costs has the cost of each of one side's rollouts, by the regions that the rollout used.
type costs map[string][]int64

func (c costs) add(regions string, cost int64) { c[regions] = append(c[regions], cost) }

func (c costs) sum() (sum float64) {
	for _, rollouts := range c {
		sum += total(rollouts)
	}
	return sum
}

// inSameRegions divides these costs by the rival's, comparing each rollout with the mean of the rival's rollouts in the
// same region. On both sides the region is the scheduler's random choice for the first pod, and it changes the cost
// more than either side does.
func (c costs) inSameRegions(rival costs) (float64, error) {
	var rivalSum float64
	for regions, rollouts := range c {
		if len(rival[regions]) == 0 {
			return 0, fmt.Errorf("no rollout of the rival used the regions %q; give more -seeds", regions)
		}
		rivalSum += float64(len(rollouts)) * total(rival[regions]) / float64(len(rival[regions]))
	}
	return c.sum() / rivalSum, nil
}

func total(rollouts []int64) (sum float64) {
	for _, cost := range rollouts {
		sum += float64(cost)
	}
	return sum
}
