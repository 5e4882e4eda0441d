package grant

import "github.com/dranuma/dranuma/pkg/mask"

// Fraction is a part of CPUs that others use too.
type Fraction struct {
	Device   string `json:"device"`
	NUMANode int    `json:"numaNode"`
	// Reclaimed says that the time is what others leave idle. Otherwise the device
	// is a named pool.
	Reclaimed bool  `json:"reclaimed,omitempty"`
	MilliCPU  int64 `json:"milliCPU"`
	// CPUs are the pool's floor when the claim was prepared, or for reclaimed time
	// all CPUs of the NUMA node. Those in use at any moment are the node's to say.
	CPUs mask.Set `json:"cpus,omitzero"`
}

// Pooled returns the milli-CPUs that are held of named pools.
func (r Resources) Pooled() int64 { return r.milliCPU(false) }

// Reclaimed returns the milli-CPUs that are held of idle time.
func (r Resources) Reclaimed() int64 { return r.milliCPU(true) }

// OnlyReclaimed reports whether idle time is held, and no other CPU.
func (r Resources) OnlyReclaimed() bool {
	return r.Reclaimed() > 0 && r.Pooled() == 0 && r.CPUs.IsZero()
}

// Floors returns the CPUs of the fractions of named pools.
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
