package offer

import (
	"cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Withholding is a set of CPUs that the host's cgroups keep from all pods.
type Withholding struct {
	CPUs mask.Set
	// Cause is a clause that names the CPUs and the cgroup that has them.
	Cause string
}

// Withholdings are all of a node's [Withholding] values. Their CPUs may overlap.
type Withholdings []Withholding

// CPUs returns all withheld CPUs.
func (all Withholdings) CPUs() (cpus mask.Set) {
	for _, w := range all {
		cpus = cpus.Union(w.CPUs)
	}
	return cpus
}

// Causes returns the cause of each [Withholding] that has any of the given CPUs.
func (all Withholdings) Causes(cpus mask.Set) (causes []string) {
	for _, w := range all {
		if w.CPUs.Overlaps(cpus) {
			causes = append(causes, w.Cause)
		}
	}
	return causes
}

// leaveOutWithheld takes the CPUs that the host withholds out of the devices, the reserved CPUs and the CPUs of
// ordinary pods. The reserved CPUs must have been chosen already: a withheld CPU still counts as reserved for the
// system, so the choice does not move when the host takes a CPU.
//
// Withholding a reserved CPU changes nothing for claims, so it causes a warning only if pods needed that CPU.
func (b *builder) leaveOutWithheld() {
	m, o, cfg := b.machine, b.offer, b.config
	o.Withheld = b.kubelet.Withheld.CPUs().Intersect(m.CPUs)
	b.deductCPUs(ReasonHost, o.Withheld)

	missed, reserved := o.Withheld.Minus(o.Reserved), o.Reserved.Intersect(o.Ordinary)
	allReservedLost := !reserved.IsZero() && o.Withheld.Contains(reserved)
	if allReservedLost && (!cfg.StrictReservation || len(cfg.NodeAgents) > 0) {
		missed = missed.Union(reserved)
	}
	for _, cause := range b.kubelet.Withheld.Causes(missed) {
		b.warn("%s, so no pod gets them", cause)
	}
	if allReservedLost && cfg.StrictReservation && len(cfg.NodeAgents) > 0 {
		b.warn("node agents run with the ordinary pods, since the host withholds the reserved CPUs %s; "+
			"reserve a CPU that pods can use", reserved)
	}

	o.Reserved = o.Reserved.Minus(o.Withheld)
	// The kernel gives a cgroup its parent's CPUs, held ones included, if it can use none of its own. An isolated core is
	// the lesser evil for ordinary pods.
	o.Ordinary = cmp.Or(o.Ordinary.Minus(o.Withheld), b.lowestFullCore(m.CPUs.Minus(o.Withheld)), o.Ordinary)
}
