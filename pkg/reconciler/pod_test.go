package reconciler

import (
	"testing"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
)

func TestOnlyAWriteTowardsUnchangedValuesIsDrift(t *testing.T) {
	wrote := func(path, cpus string) pin.Outcome {
		return pin.Outcome{Cgroups: []pin.Applied{{Path: path, Values: enforce.Values{CPUs: mask.MustParse(cpus)}, Changes: []cgroup.Change{{File: cgroup.FileCPUs}}}}}
	}
	for _, tc := range []struct {
		name   string
		before pin.Outcome
		want   int
	}{
		{"the same values", wrote("/a", "0-3"), 1},
		{"a claim came or went", wrote("/a", "0-7"), 0},
		{"a new cgroup", wrote("/b", "0-3"), 0},
	} {
		var state podState
		state.remember(tc.before)
		if got := state.drift(wrote("/a", "0-3")); len(got) != tc.want {
			t.Errorf("%s: got %v", tc.name, got)
		}
	}
}
