// Package irq reads the names and counts of device interrupts. It uses sysfs, because container runtimes hide
// /proc/interrupts.
package irq

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const sysfsDir = "sys/kernel/irq"

// notDevices are the interrupts that arm64 numbers like those of devices: the timer, and calls between CPUs.
var notDevices = []string{"arch_timer", "IPI"}

// Name returns the names of an interrupt's handlers, or "" if it has none.
func Name(hostRoot string, id int) string {
	names, _ := os.ReadFile(filepath.Join(hostRoot, sysfsDir, strconv.Itoa(id), "actions")) // It may have been freed.
	return strings.TrimSpace(string(names))
}

// Label returns an interrupt's number with its name, as in "59 (eth0-rx-0)".
func Label(hostRoot string, id int) string {
	if name := Name(hostRoot, id); name != "" {
		return fmt.Sprintf("%d (%s)", id, name)
	}
	return strconv.Itoa(id)
}

// Line is one interrupt on one CPU.
type Line struct{ ID, CPU int }

// Counts says how often each interrupt has fired on each CPU. It leaves out counts of 0.
type Counts map[Line]uint64

// Count returns how often each device interrupt has fired on the given CPUs since it was set up.
func Count(hostRoot string, cpus mask.Set) (Counts, error) {
	dir := filepath.Join(hostRoot, sysfsDir)
	entries, err := os.ReadDir(dir)
	counts := Counts{}
	for _, entry := range entries {
		id, idErr := strconv.Atoi(entry.Name())
		text, readErr := os.ReadFile(filepath.Join(dir, entry.Name(), "per_cpu_count"))
		if idErr != nil || readErr != nil {
			continue // The interrupt has just been freed.
		}
		isDevice := sync.OnceValue(func() bool { return !slices.Contains(notDevices, Name(hostRoot, id)) })
		for cpu, digits := range strings.Split(strings.TrimSpace(string(text)), ",") {
			if n, _ := strconv.ParseUint(digits, 10, 64); n > 0 && cpus.Has(cpu) && isDevice() {
				counts[Line{ID: id, CPU: cpu}] = n
			}
		}
	}
	return counts, err
}

// Since returns how much each count has grown since an earlier reading of the same CPUs. A count that has fallen is
// that of a new interrupt with an old number.
func (c Counts) Since(earlier Counts) Counts {
	grown := Counts{}
	for line, n := range c {
		if n >= earlier[line] {
			n -= earlier[line]
		}
		if n > 0 {
			grown[line] = n
		}
	}
	return grown
}
