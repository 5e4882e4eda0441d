package spelling

import (
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/hugepage"
)

// Capacity returns this driver's spelling of a capacity's name, which is name
// itself if that is right. It returns false if name resembles none.
func Capacity(name string) (string, bool) {
	name = name[strings.LastIndex(name, "/")+1:]
	if size, ok := PageSize(name); ok {
		return v1alpha1.CapacityHugepagesPrefix + size.String(), true
	}
	return Closest(name, []string{v1alpha1.CapacityCPU, v1alpha1.CapacityMemory})
}

// PageSize finds the size in any likely spelling of a hugepage capacity.
func PageSize(name string) (hugepage.Size, bool) {
	text, ok := strings.CutPrefix(strings.ToLower(name), "hugepage")
	size, err := hugepage.ParseSize(strings.ToUpper(strings.Trim(text, "s-_.ib")) + "i")
	return size, ok && err == nil
}
