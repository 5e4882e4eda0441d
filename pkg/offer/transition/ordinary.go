package transition

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// unclaimable returns the CPUs that ordinary pods can count on: those of [offer.Offer.Ordinary] that
// no claim holds, and that are in no published or retiring device.
func (s State) unclaimable(usage Usage) mask.Set {
	return s.Offer.Ordinary.Minus(usage.held()).Minus(offer.CPUsOf(s.Offer.Devices)).Minus(offer.CPUsOf(s.Retiring))
}

// keepingOrdinaryCPU returns the state with a CPU that ordinary pods can count on. It is needed if claims hold, or can
// still get, every CPU that the target leaves to those pods. The set "taken" has the CPUs that claims hold or can get
// in the current state.
//
// Ordinary pods then also keep the CPUs that they have in the current state. Some of those CPUs are normally safe from
// claims, and they are left out of the new devices so that they stay safe. If the safe CPUs have gone offline or are
// withheld, ordinary pods get a free core at once, although a claim that is not prepared yet may have needed it.
func (s State) keepingOrdinaryCPU(current State, taken mask.Set, m *machine.Machine, usage Usage) State {
	offered := *s.Offer
	offered.Ordinary = offered.Ordinary.Union(
		current.Offer.Ordinary.Intersect(m.CPUs).Minus(m.Isolated).Minus(offered.Withheld))
	s.Offer = &offered
	kept := cmp.Or(
		current.unclaimable(usage).Intersect(offered.Ordinary), offered.Ordinary.Minus(taken), s.freeCore(m, usage))
	return s.without(kept, m)
}

// freeCore returns the CPUs of one core that ordinary pods may use, and that neither a claim holds nor a pool has in
// its floor. It prefers a core that is not published. It returns no CPUs if there is no such core.
func (s State) freeCore(m *machine.Machine, usage Usage) mask.Set {
	free := s.Offer.Ordinary.Minus(usage.held()).Minus(floorsOf(s.Offer.Devices)).Minus(floorsOf(s.Retiring))
	free = cmp.Or(free.Minus(offer.CPUsOf(s.Offer.Devices)), free)
	if i := slices.IndexFunc(m.Cores, free.Overlaps); i >= 0 {
		return m.Cores[i].Intersect(free)
	}
	return mask.Set{}
}
