package pin

import "github.com/dranuma/dranuma/pkg/hugepage"

// HugepagesInUse returns the bytes of one NUMA node's pool that pods with a claim
// to it have touched.
func (n Node) HugepagesInUse(numaNode int, size hugepage.Size) (int64, error) {
	tenants, err := n.Roster.AllTenants()
	if err != nil {
		return 0, err
	}
	var total int64
	for _, tenant := range tenants {
		if held := tenant.Grants.Total(); held.Mems.Has(numaNode) && held.Hugepages[size] > 0 {
			bytes, err := n.Cgroups.HugepagesOn(tenant.Path, size, numaNode)
			if err != nil && !n.Cgroups.Vacant(tenant.Path, err) {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}
