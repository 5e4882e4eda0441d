package state

import (
	"maps"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// Protection is what package protection has decided, so that the memory and hugepages of claims stay available. With
// the zero Protection every pod may use all NUMA nodes. Its maps are never changed once it is in use.
type Protection struct {
	// PodMems has the NUMA nodes of each pod that may not use all of them, by pod UID.
	PodMems map[string]mask.Set
	// HasConfined says that PodMems has listed a pod since the node booted. A pod that is no longer listed must then be
	// given all NUMA nodes explicitly, because the kernel does not let a cpuset that is in use be emptied.
	HasConfined bool
	// UnclaimedHugepages becomes [desired.NodeState.UnclaimedHugepages].
	UnclaimedHugepages map[string]hugepage.Amounts
	// Offerable has, by NUMA node, the most that may be offered of each hugepage pool of which others than claims have a
	// part. It is not stored in node.json, but measured again.
	Offerable map[int]hugepage.Amounts
}

// protectionOf recovers the [Protection] from the node state that the previous daemon left in the roster.
func protectionOf(node desired.NodeState) Protection {
	return Protection{
		PodMems: node.PodMems, HasConfined: !node.AllMems.IsZero(), UnclaimedHugepages: node.UnclaimedHugepages,
	}
}

func (p Protection) addTo(node *desired.NodeState, m *machine.Machine) {
	node.PodMems, node.UnclaimedHugepages = p.PodMems, p.UnclaimedHugepages
	if p.HasConfined {
		node.AllMems = m.NUMANodesWithMemory()
	}
	node.OrdinaryMems = node.AllMems
}

// SetProtection stores the latest decision of package protection, and then calls [Store.Commit].
func (s *Store) SetProtection(protection Protection) error {
	s.mu.Lock()
	before := s.inputs.Protection
	s.inputs.Protection = protection
	s.mu.Unlock()
	if !maps.EqualFunc(before.Offerable, protection.Offerable, maps.Equal) {
		signal(s.offerableChanged)
	}
	return s.Commit()
}

// OfferableChanged returns the channel that receives after [Protection.Offerable] has changed.
func (s *Store) OfferableChanged() <-chan struct{} { return s.offerableChanged }
