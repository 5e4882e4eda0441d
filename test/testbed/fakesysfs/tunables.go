package fakesysfs

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// AddTunables adds a default affinity for interrupts to the tree under dir, and a resume latency and a cpufreq policy
// for each of the given CPUs. They have the values of a kernel that has just booted.
func AddTunables(dir string, cpus mask.Set) error {
	files := tree{"proc/irq/default_smp_affinity": cpus.Hex()}
	files.addToEach(cpus, "power/pm_qos_resume_latency_us", "0")
	files.addToEach(cpus, "cpufreq/scaling_governor", "schedutil")
	for cpu := range cpus.All() {
		files.addToEach(mask.Of(cpu), "cpufreq/related_cpus", strconv.Itoa(cpu))
	}
	return update(dir, nil, files)
}

// AddInterrupt adds a device's interrupt to the tree under dir. Its affinity is created last, so a concurrent reader
// never sees an incomplete interrupt.
func AddInterrupt(dir string, id int, name string, numaNode int, affinity mask.Set) error {
	return errors.Join(
		create(filepath.Join(dir, fmt.Sprintf("sys/kernel/irq/%d/actions", id)), name),
		create(filepath.Join(dir, fmt.Sprintf("proc/irq/%d/node", id)), strconv.Itoa(numaNode)),
		replace(dir, fmt.Sprintf("proc/irq/%d/smp_affinity_list", id), affinity.String()),
	)
}

// SetInterruptCount has an interrupt of [AddInterrupt] be one that has fired only on one CPU, and that often.
func SetInterruptCount(dir string, id, cpu, count int) error {
	return replace(dir, fmt.Sprintf("sys/kernel/irq/%d/per_cpu_count", id), strings.Repeat("0,", cpu)+strconv.Itoa(count))
}
