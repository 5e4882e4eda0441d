package grant

import "github.com/dranuma/dranuma/pkg/machine/mask"

// Fraction is an amount of time on CPUs that other containers use too. The time is
// either part of a named pool, or reclaimed from what other pods leave idle.
type Fraction struct {
	Device   string `json:"device"`
	NUMANode int    `json:"numaNode"`
	// Reclaimed says that the fraction is reclaimed time. Otherwise it is part of the pool whose device is Device.
	Reclaimed bool  `json:"reclaimed,omitempty"`
	MilliCPU  int64 `json:"milliCPU"`
	// CPUs holds all CPUs of the NUMA node if the fraction is reclaimed time. Otherwise it holds the floor that the pool
	// had when the claim was prepared. A pool can grow or move later; the node state has its current CPUs.
	CPUs mask.Set `json:"cpus,omitzero"`
}

// Pooled returns how much CPU time r has in pools, in milli-CPUs.
func (r Resources) Pooled() int64 { return r.milliCPU(false) }

// Reclaimed returns how much reclaimed time r has, in milli-CPUs.
func (r Resources) Reclaimed() int64 { return r.milliCPU(true) }

// OnlyReclaimed reports whether r has reclaimed time, and neither exclusive CPUs nor
// a fraction of a pool.
func (r Resources) OnlyReclaimed() bool {
	return r.Reclaimed() > 0 && r.Pooled() == 0 && r.CPUs.IsZero()
}

// Floors returns the floors of the pools in which r has a fraction, as one set. These are the
// floors as they were when the claims were prepared.
func (r Resources) Floors() mask.Set {
	var cpus mask.Set
	for i := range r.Fractions {
		if !r.Fractions[i].Reclaimed {
			cpus = cpus.Union(r.Fractions[i].CPUs)
		}
	}
	return cpus
}

func (r Resources) milliCPU(reclaimed bool) (sum int64) {
	for i := range r.Fractions {
		if r.Fractions[i].Reclaimed == reclaimed {
			sum += r.Fractions[i].MilliCPU
		}
	}
	return sum
}
