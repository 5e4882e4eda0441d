// Package figure reports what benchmarks measure: as a table for people, and in
// one JSON file that all of them share.
package figure

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// Figure is a measured value and its target.
type Figure struct {
	name   string
	value  float64
	target string
	met    bool
}

// Of returns a figure without a target, which is reported beside others.
func Of(name string, value float64) Figure { return Figure{name: name, value: value} }

// AtLeast returns a figure that should be target or more.
func AtLeast(name string, value, target float64) Figure {
	return Figure{name: name, value: value, target: fmt.Sprint(">= ", target), met: value >= target}
}

// AtMost returns a figure that should be target or less.
func AtMost(name string, value, target float64) Figure {
	return Figure{name: name, value: value, target: fmt.Sprint("<= ", target), met: value <= target}
}

// Report prints the figures to w and merges them into the flat JSON object in
// the file at path, which it creates if need be. A missed target is no error.
func Report(w io.Writer, path string, figures ...Figure) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tVALUE\tTARGET\tRESULT")
	for _, f := range figures {
		result := "missed"
		if f.met {
			result = "met"
		} else if f.target == "" {
			f.target, result = "-", "-"
		}
		fmt.Fprintf(table, "%s\t%.3f\t%s\t%s\n", f.name, f.value, f.target, result)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return merge(path, figures)
}

// Median returns the middle of the samples, or NaN if there are none.
func Median[T ~int64 | ~float64](samples []T) float64 { return Quantile(samples, 0.5) }

// Quantile returns the value below which lies the share q, from 0 to 1, of the
// samples, or NaN if there are none. It interpolates between neighbours.
func Quantile[T ~int64 | ~float64](samples []T, q float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(samples))
	rank := q * float64(len(sorted)-1)
	below, above := float64(sorted[int(rank)]), float64(sorted[int(math.Ceil(rank))])
	return below + (above-below)*(rank-math.Floor(rank))
}
