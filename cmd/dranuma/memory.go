package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// gcPercent is below Go's default of 100. The heap is small, so the extra collections cost little.
	gcPercent = 40
	// maxProcs is below Go's default, which is the number of CPUs. Go keeps partly used pages of the heap for each CPU
	// that it may use, and wakes a thread on each of them to collect garbage. Threads that wait in system calls do not
	// count against the limit.
	maxProcs = 2
)

// saveMemory gives the daemon a lower GOGC and GOMAXPROCS than Go's, except where the environment sets them.
func saveMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxProcs))
	}
}
