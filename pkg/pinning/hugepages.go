package pinning

import "github.com/dranuma/dranuma/pkg/machine/hugepage"

// HugepagesInUse returns how many bytes of one hugepage pool are in use by the pods that have
// claimed pages from it. A page counts as in use once a process has touched it.
func (h Host) HugepagesInUse(numaNode int, size hugepage.Size) (int64, error) {
	entries, err := h.Roster.Pods()
	if err != nil {
		return 0, err
	}
	var total int64
	for _, entry := range entries {
		if held := entry.Grants.Total(); held.Mems.Has(numaNode) && held.Hugepages[size] > 0 {
			bytes, err := h.Cgroups.HugepagesOn(entry.Path, size, numaNode)
			if err != nil && !h.Cgroups.CanIgnore(entry.Path, err) {
				return 0, err
			}
			total += bytes
		}
	}
	return total, nil
}
