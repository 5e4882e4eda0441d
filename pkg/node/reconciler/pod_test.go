package reconciler

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

func TestOnlyAWriteTowardsUnchangedValuesIsDrift(t *testing.T) {
	wrote := func(path, file string, values desired.Values) pinning.Outcome {
		return pinning.Outcome{Cgroups: []pinning.Applied{{Path: path, Values: values, Changes: []cgroup.Change{{Path: path, File: file}}}}}
	}
	cpus := func(path, list string) pinning.Outcome {
		return wrote(path, cgroup.FileCPUs, desired.Values{CPUs: mask.MustParse(list)})
	}
	quota := func(bound desired.Bound) pinning.Outcome {
		return wrote("/a", cgroup.FileQuota, desired.Values{Quota: bound})
	}
	partition := pinning.Outcome{Fences: []pinning.ContainerFence{{Path: "/a", Created: true}}}
	afterSharer := partition
	afterSharer.Entry = &roster.PodEntry{Holders: []roster.Holder{{Cgroup: "sharer"}}}
	for _, tc := range []struct {
		name              string
		before, now       pinning.Outcome
		drifted, outdated int
	}{
		{"the same values", cpus("/a", "0-3"), cpus("/a", "0-3"), 1, 0},
		{"a claim came or went", cpus("/a", "0-7"), cpus("/a", "0-3"), 0, 1},
		{"a new cgroup", cpus("/b", "0-3"), cpus("/a", "0-3"), 0, 0},
		{"a capped quota", quota(desired.Bound{AtMost: 500}), quota(desired.Bound{AtMost: 500}), 1, 0},
		{"a default quota", quota(desired.Bound{Default: 500}), quota(desired.Bound{Default: 500}), 0, 0},
		{"a partition that was there before", partition, partition, 1, 0},
		{"a partition that the hook of a short-lived sharer dissolved", partition, afterSharer, 0, 0},
		{"a new partition", pinning.Outcome{}, partition, 0, 0},
	} {
		var last podState
		last.update(tc.before)
		if drifted, outdated := last.update(tc.now); len(drifted) != tc.drifted || len(outdated) != tc.outdated {
			t.Errorf("%s: drifted %v, outdated %v", tc.name, drifted, outdated)
		}
	}
}

func TestSystemdIsToldWhatItLacks(t *testing.T) {
	holding := func(name, cpus string, unadjusted bool) roster.Holder {
		return roster.Holder{Cgroup: name, Unadjusted: unadjusted, Grants: grant.Set{{CPUs: mask.MustParse(cpus)}}}
	}
	entry := &roster.PodEntry{Path: "/p", Holders: []roster.Holder{
		holding("first", "2-3", false), holding("sharer", "2-3", false), holding("missed", "4", true), holding("reset", "5", false),
	}}
	drifted := []cgroup.Change{{Path: "/p/reset"}, {Path: "/p/new"}, {Path: "/p", File: cgroup.FileCPUs}}
	for path, want := range map[string][2]bool{
		"/p": {true, false}, "/p/first": {}, "/p/sharer": {true, false}, "/p/missed": {true, false},
		"/p/reset": {false, true}, "/p/sidecar": {false, true}, "/p/new": {},
	} {
		if lacks, stale := systemdLacks(entry, path, drifted, sets.New("/p/sidecar")); [2]bool{lacks, stale} != want {
			t.Errorf("%s: lacks %t, stale %t; want %v", path, lacks, stale, want)
		}
	}
}
