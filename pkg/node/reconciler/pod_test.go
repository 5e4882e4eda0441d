package reconciler

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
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

func TestSystemdIsToldWhatItLacks(t *testing.T) {
	holding := func(name, cpus string, unadjusted bool) roster.Holder {
		return roster.Holder{Cgroup: name, Unadjusted: unadjusted, Grants: grant.Set{{Resources: grant.Resources{CPUs: mask.MustParse(cpus)}}}}
	}
	tenant := &roster.Tenant{Pod: cgroup.Pod{Path: "/p"}, Holders: []roster.Holder{
		holding("first", "2-3", false), holding("sharer", "2-3", false), holding("missed", "4", true), holding("reset", "5", false),
	}}
	drifted := []cgroup.Change{{Path: "/p/reset"}, {Path: "/p/new"}, {Path: "/p", File: cgroup.FileCPUs}}
	for path, want := range map[string][2]bool{
		"/p": {true, false}, "/p/first": {}, "/p/sharer": {true, false}, "/p/missed": {true, false},
		"/p/reset": {false, true}, "/p/sidecar": {false, true}, "/p/new": {},
	} {
		if lacks, stale := systemdLacks(tenant, path, drifted, sets.New("/p/sidecar")); [2]bool{lacks, stale} != want {
			t.Errorf("%s: lacks %t, stale %t; want %v", path, lacks, stale, want)
		}
	}
}
