package transition

import (
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/publish"
)

// Usage is what claims have of each device, by the device's name.
type Usage struct {
	// Held has the CPUs of prepared claims.
	Held map[string]mask.Set
	// Allocated has every claim, prepared or not, if Settled is true.
	Allocated map[string]Load
	// Settled says that the scheduler has seen the present offer, and that
	// Allocated includes all that it granted from earlier ones.
	Settled bool
}

// Load is the sum of the claims on one device.
type Load struct {
	// Claims counts allocation results.
	Claims int
	// UnpreparedCPUs counts the CPUs that are promised but not yet chosen.
	UnpreparedCPUs int
	// MilliCPU is the sum of the fractions.
	MilliCPU  int64
	Memory    int64
	Hugepages hugepage.Amounts
}

// UsageOf returns the usage of prepared claims. It is not settled.
func UsageOf(claims []*ledger.Claim) Usage {
	usage := Usage{Held: map[string]mask.Set{}, Allocated: map[string]Load{}}
	for _, claim := range claims {
		for i := range claim.Shares {
			share := &claim.Shares[i]
			if share.Device == "" {
				continue // recovered, and so counted with the unprepared claims
			}
			usage.Held[share.Device] = usage.Held[share.Device].Union(share.CPUs)
			usage.Add(share.Device, publish.Amounts{MilliCPU: share.Pooled(), Memory: share.Memory, Hugepages: share.Hugepages})
		}
	}
	return usage
}

// Add counts an allocation result whose CPUs are not held yet.
func (u Usage) Add(device string, amounts publish.Amounts) {
	load := u.Allocated[device]
	load.Claims++
	load.UnpreparedCPUs += amounts.CPUs
	load.MilliCPU += amounts.MilliCPU
	load.Memory += amounts.Memory
	load.Hugepages = load.Hugepages.Plus(amounts.Hugepages)
	u.Allocated[device] = load
}

func (u Usage) held() mask.Set {
	var held mask.Set
	for _, cpus := range u.Held {
		held = held.Union(cpus)
	}
	return held
}
