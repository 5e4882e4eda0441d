package v1alpha1

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

var pageSizePattern = regexp.MustCompile(`^(1|2|4|8|16|32|64|128|256|512)[KMG]i$`)

// HugepagePool asks the driver to provision hugepages of one size on some NUMA nodes.
type HugepagePool struct {
	// Size is a page size, such as "2Mi".
	Size string `json:"size"`

	// Pages is the number of pages on each of the NUMA nodes. 0 empties the hugepage pool.
	Pages int64 `json:"pages"`

	// NUMANodes lists the NUMA nodes that get the pages, such as "0-1". The default is every NUMA node
	// that has both CPUs and memory.
	NUMANodes string `json:"numaNodes,omitempty"`
}

func (p HugepagePool) validate(field string) error {
	size, err := pageSize(field+".size", p.Size)
	switch {
	case err != nil:
		return err
	case p.Pages < 0:
		return fmt.Errorf("%s.pages: %d is negative; write 0 or a number of pages", field, p.Pages)
	case p.Pages > maxBytes/size:
		return fmt.Errorf("%s.pages: %d pages of %s are more than 1Pi; write a number of pages, not of bytes",
			field, p.Pages, p.Size)
	}
	return nil
}

// HugepageAmounts maps a page size, such as "2Mi", to an amount of memory, such as 1Gi. The amount
// must be a multiple of the page size.
type HugepageAmounts map[string]resource.Quantity

func (a HugepageAmounts) validate(field string) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(a)) {
		amount := a[name]
		switch size, err := pageSize(field, name); {
		case err != nil:
			errs = append(errs, err)
		case amount.Sign() < 0 || amount.CmpInt64(maxBytes) > 0:
			errs = append(errs, fmt.Errorf("%s.%s: %s is not between 0 and 1Pi; write an amount such as 1Gi",
				field, name, &amount))
		case amount.Value()%size != 0:
			errs = append(errs, fmt.Errorf("%s.%s: %s is not a multiple of the page size; "+
				"write an amount of memory, such as %s for 4 pages",
				field, name, &amount, resource.NewQuantity(4*size, resource.BinarySI)))
		}
	}
	return errors.Join(errs...)
}

// pageSize returns the number of bytes in a page size such as "2Mi". An error starts with the given field path.
func pageSize(field, name string) (int64, error) {
	if !pageSizePattern.MatchString(name) {
		return 0, fmt.Errorf("%s: %.40q is not a page size; write one such as 2Mi or 1Gi", field, name)
	}
	size, err := resource.ParseQuantity(name)
	return size.Value(), err
}
