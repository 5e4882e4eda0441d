package transition

import (
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Usage is how much of each of a node's devices is in use by claims. Its maps are keyed by device
// name.
type Usage struct {
	// Held has the exclusive CPUs of prepared claims.
	Held map[string]mask.Set
	// Allocated has the amounts that prepared claims take from each device. If Settled is true, it also
	// counts the claims that are allocated but not yet prepared.
	Allocated map[string]Load
	// Settled means that the scheduler has seen the current offer, and that Allocated includes
	// every claim that the scheduler allocated from earlier offers.
	Settled bool
}

// Load adds up the amounts that the scheduler has allocated to claims from one device.
type Load struct {
	// Claims is the number of allocation results that name the device.
	Claims int
	// UnpreparedCPUs is the number of exclusive CPUs that are allocated to claims which are not prepared
	// yet, and so have no CPU ids.
	UnpreparedCPUs int
	// MilliCPU is the total CPU of the claims on a device of the shared or reclaimed tier.
	MilliCPU  int64
	Memory    int64
	Hugepages hugepage.Amounts
}

// Add adds the amounts of one allocation result to the device's entry in Allocated. amounts.CPUs is
// added to [Load.UnpreparedCPUs].
func (u Usage) Add(device string, amounts offer.Amounts) {
	load := u.Allocated[device]
	load.Claims++
	load.UnpreparedCPUs += amounts.CPUs
	load.MilliCPU += amounts.MilliCPU
	load.Memory += amounts.Memory
	load.Hugepages = load.Hugepages.Plus(amounts.Hugepages)
	u.Allocated[device] = load
}

func (u Usage) held() (held mask.Set) {
	for _, cpus := range u.Held {
		held = held.Union(cpus)
	}
	return held
}
