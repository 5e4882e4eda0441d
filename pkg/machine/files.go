package topology

import (
	"io/fs"
	"os"
)

// patterns match every file that [Read] may look at.
var patterns = []string{
	"proc/meminfo",
	"sys/class/net/*/device/modalias",
	"sys/class/net/*/device/numa_node",
	"sys/class/net/*/device/physfn/numa_node",
	"sys/class/net/*/phys_port_name",
	"sys/devices/cpu_*/cpus",
	"sys/devices/system/cpu/isolated",
	"sys/devices/system/cpu/offline",
	"sys/devices/system/cpu/online",
	"sys/devices/system/cpu/possible",
	"sys/devices/system/cpu/present",
	"sys/devices/system/cpu/cpu[0-9]*/acpi_cppc/highest_perf",
	"sys/devices/system/cpu/cpu[0-9]*/cache/index*/*",
	"sys/devices/system/cpu/cpu[0-9]*/cpu_capacity",
	"sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq",
	"sys/devices/system/cpu/cpu[0-9]*/online",
	"sys/devices/system/cpu/cpu[0-9]*/topology/*",
	"sys/devices/system/node/online",
	"sys/devices/system/node/node[0-9]*/cpu[lm]*",
	"sys/devices/system/node/node[0-9]*/distance",
	"sys/devices/system/node/node[0-9]*/hugepages/*/*_hugepages",
	"sys/devices/system/node/node[0-9]*/meminfo",
	"sys/kernel/mm/hugepages/*/*_hugepages",
}

// Files returns the paths, relative to hostRoot, that describe the machine. A
// copy of those that can be read is a host root for the same machine, except
// that a NIC loses a NUMA node that it has from a device above it.
func Files(hostRoot string) []string {
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(hostRoot), pattern) // fails only on a bad pattern
		files = append(files, matches...)
	}
	return files
}
