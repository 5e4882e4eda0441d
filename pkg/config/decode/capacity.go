package decode

import (
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// Capacity returns this driver's spelling of a device capacity's name, such as "hugepages2Mi" for "hugepages-2Mi". A
// correct name is returned unchanged. The result is false if the name resembles none of the driver's capacities.
func Capacity(name string) (string, bool) {
	name = name[strings.LastIndex(name, "/")+1:]
	if size, ok := PageSize(name); ok {
		return v1alpha1.CapacityHugepagesPrefix + size.String(), true
	}
	return Closest(name, []string{v1alpha1.CapacityCPU, v1alpha1.CapacityMemory})
}

// PageSize returns the page size in a hugepage capacity's name, even in a misspelt name such as "hugepages_1GB". The
// result is false if the name is not that of a hugepage capacity.
func PageSize(name string) (hugepage.Size, bool) {
	text, ok := strings.CutPrefix(strings.ToLower(name), "hugepage")
	size, err := hugepage.ParseSize(strings.ToUpper(strings.Trim(text, "s-_.ib")) + "i")
	return size, ok && err == nil
}
