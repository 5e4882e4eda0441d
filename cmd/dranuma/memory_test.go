package main

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestDaemonLowersGoDefaultsButNotTheEnvironment(t *testing.T) {
	for _, test := range []struct {
		name, env              string
		procs                  int
		wantProcs, wantPercent int
	}{
		{"large node", "", 64, maxProcs, gcPercent},
		{"small node", "", 1, 1, gcPercent},
		{"set by the admin", "64", 64, 64, 64},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("GOMAXPROCS", test.env)
			t.Setenv("GOGC", test.env)
			procs, percent := runtime.GOMAXPROCS(test.procs), debug.SetGCPercent(64)
			saveMemory()
			procs, percent = runtime.GOMAXPROCS(procs), debug.SetGCPercent(percent)
			if procs != test.wantProcs || percent != test.wantPercent {
				t.Errorf("GOMAXPROCS is %d and GOGC %d, want %d and %d", procs, percent, test.wantProcs, test.wantPercent)
			}
		})
	}
}
