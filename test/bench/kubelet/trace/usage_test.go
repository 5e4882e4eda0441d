package main

import (
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func pinned(cpus, mems string) pinning {
	return pinning{cpus: mask.MustParse(cpus), mems: mask.MustParse(mems)}
}

func TestUsageAcceptsOnlyExclusiveAndAlignedCPUs(t *testing.T) {
	for name, test := range map[string]struct {
		got pinning
		ok  bool
	}{
		"free CPUs beside the memory": {pinned("2-3", "0"), true},
		"too few CPUs":                {pinned("2", "0"), false},
		"another pod's CPU":           {pinned("1-2", "0"), false},
		"a reserved CPU":              {pinned("0,2", "0"), false},
		"a CPU far from the memory":   {pinned("2,17", "0"), false},
		"memory of two NUMA nodes":    {pinned("2-3", "0-1"), false},
		"no memory node":              {pinned("2-3", ""), false},
	} {
		u := usage{"a": {{id: 0}: pinned("1", "0")}}
		if err := u.add("a", workload{id: 1, cpus: 2}, test.got); (err == nil) != test.ok {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}

func TestRoomIsOnOneNUMANode(t *testing.T) {
	u := usage{"a": {
		{id: 0, cpus: 20, gib: 120}: {mems: mask.Of(0)},
		{id: 1, cpus: 26, gib: 26}:  {mems: mask.Of(1)},
	}}
	for size, want := range map[amounts]bool{
		{cpus: 10, gib: 6}:  true,
		{cpus: 4, gib: 100}: true,
		{cpus: 11, gib: 1}:  false,
		{cpus: 5, gib: 7}:   false,
	} {
		if got := u.hasRoom(size); got != want {
			t.Errorf("room for %+v: got %t, want %t", size, got, want)
		}
	}
}
