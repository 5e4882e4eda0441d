package machine_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine"
)

// perCore returns the named file for every CPU of the machine small. It takes one value for each
// core.
func perCore(name string, values ...any) map[string]string {
	files := map[string]string{}
	for cpu := range 8 {
		files[fmt.Sprintf("cpu/cpu%d/%s", cpu, name)] = fmt.Sprint(values[cpu%4])
	}
	return files
}

func TestEfficiencyCores(t *testing.T) {
	type files = map[string]string
	const l1, perf, freq = "cache/index0/size", "acpi_cppc/highest_perf", "cpufreq/cpuinfo_max_freq"
	twoDesigns := perCore(l1, "48K", "48K", "32K", "32K")
	tests := []struct {
		name  string
		files []files
		want  string
	}{
		{"Intel lists them", []files{{"../cpu_core/cpus": "0-1,4-5", "../cpu_atom/cpus": "2,6", "../cpu_lowpower/cpus": "3,7"}}, "2-3,6-7"},
		{"a processor of small cores alone has none", []files{{"../cpu_atom/cpus": "0-7"}}, ""},
		{"Arm's little cores are, its middle cores are not", []files{perCore("cpu_capacity", 380, 380, 870, 1024)}, "0-1,4-5"},
		{"capacities that differ by turbo mean nothing", []files{perCore("cpu_capacity", 1024, 1001, 985, 1024)}, ""},
		{"a slower design is", []files{twoDesigns, perCore("cpu_capacity", 1024, 1024, 1024, 1024), perCore(perf, 64, 67, 39, 39)}, "2-3,6-7"},
		{"frequency stands in for useless ratings", []files{twoDesigns, perCore(perf, 255, 255, 255, 255), perCore(freq, 5000, 5200, 3900, 3900)}, "2-3,6-7"},
		{"preferred cores of one design are not", []files{perCore(l1, "32K", "32K", "32K", "32K"), perCore(perf, 236, 231, 171, 166)}, ""},
		{"an offline sibling makes none", []files{{"cpu/online": "0-5"}}, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			write := files{}
			for _, f := range tt.files {
				maps.Copy(write, f)
			}
			m, err := machine.Read(editedTree(t, "", write))
			must(t, err)
			if m.Efficiency.String() != tt.want {
				t.Errorf("got %q, want %q", m.Efficiency, tt.want)
			}
		})
	}
}
