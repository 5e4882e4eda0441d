package machine

import (
	"io/fs"
	"os"
)

// patterns are globs, relative to the directory that holds sys/ and proc/, that match every file that
// [Read] may look at.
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

// Files returns the paths, relative to hostRoot, of the sysfs and procfs files that describe the
// machine. If the readable ones are copied to another directory, [Read] finds the same machine there,
// with one exception: a NIC that takes its NUMA node from a parent device has no NUMA node in the
// copy.
func Files(hostRoot string) []string {
	var files []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(hostRoot), pattern) // Glob fails only on a bad pattern.
		files = append(files, matches...)
	}
	return files
}
