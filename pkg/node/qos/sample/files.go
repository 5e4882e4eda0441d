package sample

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
)

// ticks has the idle time and the total time of one CPU, in the clock ticks of /proc/stat.
type ticks struct{ idle, total int64 }

// readTicks parses /proc/stat, and returns the ticks of each CPU by its number. Waiting for I/O counts as idle.
func readTicks(file string) (map[int]ticks, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	// Only the first eight columns are added up. The later columns count time in guests, which the user and nice
	// columns include already.
	const idle, iowait, columns = 3, 4, 8
	cpus := map[int]ticks{}
	for line := range strings.Lines(string(data)) {
		rest, ok := strings.CutPrefix(line, "cpu")
		if !ok || strings.HasPrefix(rest, " ") {
			continue
		}
		numbers, err := parseNumbers(strings.Fields(rest))
		if err != nil || len(numbers) <= columns {
			return nil, fmt.Errorf("%s has a line for a CPU that is not a list of times", file)
		}
		times := numbers[1:]
		t := ticks{idle: times[idle] + times[iowait]}
		for _, n := range times[:columns] {
			t.total += n
		}
		cpus[int(numbers[0])] = t
	}
	if len(cpus) == 0 {
		return nil, fmt.Errorf("%s lists no CPU", file)
	}
	return cpus, nil
}

func parseNumbers(words []string) (numbers []int64, err error) {
	numbers = make([]int64, len(words))
	for i, word := range words {
		if numbers[i], err = strconv.ParseInt(word, 10, 64); err != nil {
			return nil, err
		}
	}
	return numbers, nil
}

// readTable parses a file whose lines have a name and a number, such as cpu.stat or meminfo. It converts amounts in kB
// to bytes, and fails if a required name is missing.
func readTable(file string, required ...string) (map[string]int64, error) {
	text, err := kernelfile.Read(file)
	if err != nil {
		return nil, err
	}
	table := map[string]int64{}
	for line := range strings.Lines(text) {
		line, inKiB := strings.CutSuffix(strings.TrimSpace(line), " kB")
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		// Use the last two words of the line, because a NUMA node's meminfo has "Node N" before each name.
		if n, err := strconv.ParseInt(words[len(words)-1], 10, 64); err == nil {
			if inKiB {
				n <<= 10
			}
			table[strings.TrimSuffix(words[len(words)-2], ":")] = n
		}
	}
	for _, name := range required {
		if _, ok := table[name]; !ok {
			return nil, fmt.Errorf("%s has no number for %s", file, name)
		}
	}
	return table, nil
}

// readStall parses a pressure file such as cpu.pressure, and returns the total time for which at least one task of the
// cgroup has been stalled.
func readStall(file string) (time.Duration, error) {
	text, err := kernelfile.Read(file)
	if err != nil {
		return 0, err
	}
	line, _, _ := strings.Cut(text, "\n")
	_, total, _ := strings.Cut(line, " total=")
	micros, err := strconv.ParseInt(total, 10, 64)
	if err != nil || !strings.HasPrefix(line, "some ") {
		return 0, fmt.Errorf("%s does not start with a total for \"some\"", file)
	}
	return time.Duration(micros) * time.Microsecond, nil
}
