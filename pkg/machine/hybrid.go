package topology

import (
	"errors"

	"github.com/dranuma/dranuma/pkg/mask"
)

// A kind of core is an efficiency core if its rating is below these percentages
// of the best. Equal cores differ by a few percent, through turbo and binning.
// The middle cores of three-tier Arm designs count as performance cores.
const (
	capacityThreshold = 75
	speedThreshold    = 90
)

// readEfficiency believes the first source that tells two kinds of core apart.
// The number of threads is no source, since a sibling may be offline.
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

// efficiencyByPMU serves Intel, which has a monitoring unit for each kind of core.
func (r *reader) efficiencyByPMU() (mask.Set, error) {
	devices := r.root.sub("sys/devices")
	if _, err := devices.list("cpu_core/cpus"); err != nil {
		return mask.Set{}, err
	}
	atom, errAtom := devices.list("cpu_atom/cpus")
	lowPower, errLowPower := devices.list("cpu_lowpower/cpus")
	return atom.Union(lowPower), errors.Join(optional(errAtom), optional(errLowPower))
}

// efficiencyByCapacity serves Arm and RISC-V, where the scheduler rates each CPU.
func (r *reader) efficiencyByCapacity() (mask.Set, error) {
	var kinds []coreKind
	for _, core := range r.machine.Cores {
		capacity, err := r.cpuDir.sub("cpu%d", core.First()).number("cpu_capacity")
		if err != nil {
			return mask.Set{}, err
		}
		kinds = append(kinds, coreKind{cpus: core, rating: capacity})
	}
	return ratedBelow(kinds, capacityThreshold), nil
}

// efficiencyByDesign looks for cores that are both built differently, going by
// their L1 data cache, and slower. Speed alone would mislead: firmware ranks the
// equal cores of some processors as much as 30% apart.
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
	// Firmware may leave either file out, or fill it with one value for all.
	for _, file := range []string{"acpi_cppc/highest_perf", "cpufreq/cpuinfo_max_freq"} {
		if slower := ratedBelow(r.rate(designs, file), speedThreshold); !slower.IsZero() {
			return slower, nil
		}
	}
	return mask.Set{}, nil
}

// rate gives each design the highest number that its CPUs have in a file. It
// returns none if one cannot be read, as happens when firmware does not answer.
func (r *reader) rate(designs map[string]mask.Set, file string) []coreKind {
	var kinds []coreKind
	for _, cpus := range designs {
		kind := coreKind{cpus: cpus}
		for cpu := range cpus.All() {
			rating, err := r.cpuDir.sub("cpu%d", cpu).number(file)
			if err != nil {
				return nil
			}
			kind.rating = max(kind.rating, rating)
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// coreKind is cores that perform alike.
type coreKind struct {
	cpus   mask.Set
	rating int
}

func ratedBelow(kinds []coreKind, percent int64) (cpus mask.Set) {
	best := 0
	for i := range kinds {
		best = max(best, kinds[i].rating)
	}
	for i := range kinds {
		if int64(kinds[i].rating)*100 < int64(best)*percent {
			cpus = cpus.Union(kinds[i].cpus)
		}
	}
	return cpus
}
