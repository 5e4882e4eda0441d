// Command probe runs in a test's container, and prints a report.Report as JSON.
// One run can do several things, because starting a process in a container is
// slow under emulation.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/dranuma/dranuma/test/probe/report"
)

var (
	memoryMiB    = flag.Int("memory", 0, "MiB of ordinary memory to touch")
	hugepagesMiB = flag.Int("hugepages", 0, "MiB of hugepages to touch, anonymous and then in a file")
	excessMiB    = flag.Int("excess", 0, "MiB of hugepages to try after those, in both ways")
	pageMiB      = flag.Int("page", 2, "MiB in one of those hugepages")
	hugetlbfs    = flag.String("hugetlbfs", "/run/dranuma/hugepages-2Mi", "directory for hugepage files, with pages of that size")
	holdMiB      = flag.Int("hold", 0, "MiB of anonymous hugepages to keep mapped until the probe is killed, in place of a report")
	spinTime     = flag.Duration("spin", 0, "how long to keep every allowed CPU busy")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func run() error {
	if *holdMiB > 0 {
		return hold(*holdMiB)
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	r := report.Report{
		CPUs: statusField(string(status), "Cpus_allowed_list"),
		Mems: statusField(string(status), "Mems_allowed_list"),
		Env:  environment(),
	}
	err = errors.Join(
		measure(&r.Memory, *memoryMiB, mapMemory),
		measure(&r.AnonymousHugepages, *hugepagesMiB, mapAnonymousHugepages),
		measure(&r.FileHugepages, *hugepagesMiB, mapFileHugepages),
		measure(&r.AnonymousExcess, *excessMiB, mapAnonymousHugepages),
		measure(&r.FileExcess, *excessMiB, mapFileHugepages),
	)
	if err != nil {
		return err
	}
	if *spinTime > 0 {
		spin(*spinTime)
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func statusField(status, name string) string {
	_, rest, _ := strings.Cut(status, name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func environment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func spin(duration time.Duration) {
	// By default Go limits its threads to the CPU quota, and the probe would then never be
	// throttled.
	runtime.GOMAXPROCS(runtime.NumCPU())
	end := time.Now().Add(duration)
	var spinners sync.WaitGroup
	for range runtime.NumCPU() {
		spinners.Go(func() {
			for time.Now().Before(end) {
				runtime.Gosched()
			}
		})
	}
	spinners.Wait()
}
