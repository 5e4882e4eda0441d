package machine

import (
	"errors"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// A core counts as an efficiency core if its speed rating in sysfs is below a percentage of the fastest core's rating.
// These are the percentages for the different ratings. Both are well below 100, because even identical cores are rated
// a few percent apart, through turbo and manufacturing differences. Both are also low enough that the middle cores of
// an Arm processor with three kinds of core do not count as efficiency cores.
const (
	// capacityThreshold applies to the sysfs file cpu_capacity, the kernel's rating of a CPU's speed.
	capacityThreshold = 75
	// speedThreshold applies to the sysfs files highest_perf, the firmware's rating of a CPU's top speed, and
	// cpuinfo_max_freq, the CPU's highest frequency.
	speedThreshold = 90
)

// readEfficiency fills in [Machine.Efficiency]. It tries three methods of recognizing efficiency cores in sysfs, and
// uses the first method that finds such cores. No method looks for cores with a single thread, because a performance
// core also shows only one thread while its other thread is offline.
func (r *reader) readEfficiency() error {
	for _, source := range []func() (mask.Set, error){r.efficiencyByPMU, r.efficiencyByCapacity, r.efficiencyByDesign} {
		cpus, err := source()
		if err = optional(err); err != nil || !cpus.IsZero() {
			r.machine.Efficiency = cpus.Intersect(r.machine.CPUs)
			return err
		}
	}
	return nil
}

// efficiencyByPMU finds the efficiency cores of Intel processors, which have a separate performance
// monitoring unit (PMU) for each kind of core.
func (r *reader) efficiencyByPMU() (mask.Set, error) {
	devices := r.root.sub("sys/devices")
	if _, err := devices.list("cpu_core/cpus"); err != nil {
		return mask.Set{}, err
	}
	atom, errAtom := devices.list("cpu_atom/cpus")
	lowPower, errLowPower := devices.list("cpu_lowpower/cpus")
	return atom.Union(lowPower), errors.Join(optional(errAtom), optional(errLowPower))
}

// efficiencyByCapacity finds the efficiency cores of Arm and RISC-V processors, where the kernel rates each CPU's speed
// in the sysfs file cpu_capacity. They are the cores rated below capacityThreshold percent of the fastest.
func (r *reader) efficiencyByCapacity() (mask.Set, error) {
	byRating := map[int]mask.Set{}
	for _, core := range r.machine.Cores {
		capacity, err := r.cpuDir.sub("cpu%d", core.First()).number("cpu_capacity")
		if err != nil {
			return mask.Set{}, err
		}
		byRating[capacity] = byRating[capacity].Union(core)
	}
	return ratedBelow(byRating, capacityThreshold), nil
}

// efficiencyByDesign finds the cores that are both slower than others and of a different design. Cores
// count as the same design if their L1 data caches have the same size. Speed alone would mislead,
// because firmware rates the identical cores of some processors as much as 30% apart.
func (r *reader) efficiencyByDesign() (mask.Set, error) {
	designs := map[string]mask.Set{}
	for _, core := range r.machine.Cores {
		size, err := r.cpuDir.sub("cpu%d", core.First()).text("cache/index0/size")
		if err != nil {
			return mask.Set{}, err
		}
		designs[size] = designs[size].Union(core)
	}
	if len(designs) < 2 {
		return mask.Set{}, nil
	}
	// Try the files in turn until one shows slower cores, because firmware may omit either file, or put the same value in
	// it for every CPU.
	for _, file := range []string{"acpi_cppc/highest_perf", "cpufreq/cpuinfo_max_freq"} {
		if slower := ratedBelow(r.rate(designs, file), speedThreshold); !slower.IsZero() {
			return slower, nil
		}
	}
	return mask.Set{}, nil
}

// rate gives each kind of core a speed rating, and returns a map from each rating to the CPUs that have it. The map
// "designs" has the CPUs of each kind of core. A kind's rating is the highest number that any of its CPUs has in the
// named sysfs file, such as "cpufreq/cpuinfo_max_freq". The result is nil if that file cannot be read for some CPU, as
// happens when the firmware does not answer.
func (r *reader) rate(designs map[string]mask.Set, file string) map[int]mask.Set {
	byRating := map[int]mask.Set{}
	for _, cpus := range designs {
		highest := 0
		for cpu := range cpus.All() {
			rating, err := r.cpuDir.sub("cpu%d", cpu).number(file)
			if err != nil {
				return nil
			}
			highest = max(highest, rating)
		}
		byRating[highest] = byRating[highest].Union(cpus)
	}
	return byRating
}

// ratedBelow returns the CPUs that are slower than the given percentage of the fastest CPU. The keys
// of byRating are a measure of speed, such as the maximum frequency.
func ratedBelow(byRating map[int]mask.Set, percent int64) (slower mask.Set) {
	best := 0
	for rating := range byRating {
		best = max(best, rating)
	}
	for rating, cpus := range byRating {
		if int64(rating)*100 < int64(best)*percent {
			slower = slower.Union(cpus)
		}
	}
	return slower
}
