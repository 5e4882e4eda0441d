package noise

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Events are the interruptions of one container.
type Events struct {
	// Interrupts has the device interrupts on its CPUs, and Elsewhere those on the other CPUs, by the handler's name.
	Interrupts, Elsewhere map[string]int
	// Switches are the involuntary context switches of its processes.
	Switches int
	// Ticks are the timer interrupts on its CPUs.
	Ticks int
}

// Sum adds up counts of interrupts whose names contain the given text.
func Sum(interrupts map[string]int, containing string) (sum int) {
	for name, count := range interrupts {
		if strings.Contains(name, containing) {
			sum += count
		}
	}
	return sum
}

// between returns the events between two readings. A reading is /proc/interrupts, with all CPUs online, followed by
// lines from /proc/PID/status.
func between(before, after string, cpus mask.Set) (Events, error) {
	e := Events{Interrupts: map[string]int{}, Elsewhere: map[string]int{}}
	err := errors.Join(e.add(before, cpus, -1), e.add(after, cpus, 1))
	for name, count := range e.Interrupts {
		if count == 0 {
			delete(e.Interrupts, name)
		}
	}
	return e, err
}

func (e *Events) add(reading string, cpus mask.Set, sign int) error {
	header, rows, _ := strings.Cut(reading, "\n")
	columns, processes := len(strings.Fields(header)), 0
	for row := range strings.Lines(rows) {
		label, rest, _ := strings.Cut(strings.TrimSpace(row), ":")
		_, notDevice := strconv.Atoi(label)
		fields := strings.Fields(rest)
		for cpu, field := range fields[:min(columns, len(fields))] {
			count, err := strconv.Atoi(field)
			switch count *= sign; {
			case err != nil:
				return fmt.Errorf("row %q: %w", row, err)
			case label == "nonvoluntary_ctxt_switches":
				e.Switches, processes = e.Switches+count, processes+1
			case label == "LOC" && cpus.Has(cpu):
				e.Ticks += count
			case notDevice == nil && cpus.Has(cpu):
				e.Interrupts[fields[len(fields)-1]] += count
			case notDevice == nil:
				e.Elsewhere[fields[len(fields)-1]] += count
			}
		}
	}
	if processes < cpus.Len() {
		return fmt.Errorf("the container has %d processes for its %d CPUs", processes, cpus.Len())
	}
	return nil
}
