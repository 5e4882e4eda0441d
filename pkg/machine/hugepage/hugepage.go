// Package hugepage has types for hugepage sizes and amounts, and spells a size as Kubernetes,
// cgroups and hugetlbfs each expect it. The hook imports this package, so it uses only the standard
// library.
package hugepage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Size is the size of one page, in bytes.
type Size int64

// The page sizes of x86-64.
const (
	Size2Mi Size = 2 << 20
	Size1Gi Size = 1 << 30
)

// ParseSize parses a page size in Kubernetes' spelling, such as "2Mi". It fails unless the size is
// a power of two.
func ParseSize(text string) (Size, error) {
	for i, suffix := range []string{"Ki", "Mi", "Gi"} {
		digits, ok := strings.CutSuffix(text, suffix)
		if n, err := strconv.ParseUint(digits, 10, 24); ok && err == nil && n > 0 && n&(n-1) == 0 {
			return Size(n) << (10 * (i + 1)), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a page size; write one such as 2Mi or 1Gi", text)
}

// String returns Kubernetes' spelling, such as "2Mi".
func (s Size) String() string { return s.format("i") }

// CgroupName returns the size as it is spelled in the names of cgroup files, such as the "2MB" in
// hugetlb.2MB.max.
func (s Size) CgroupName() string { return s.format("B") }

// MountOption returns the size as it is spelled in hugetlbfs's mount option pagesize, such as "2M".
func (s Size) MountOption() string { return s.format("") }

func (s Size) format(suffix string) string {
	switch {
	case s >= 1<<30:
		return fmt.Sprintf("%dG%s", s>>30, suffix)
	case s >= 1<<20:
		return fmt.Sprintf("%dM%s", s>>20, suffix)
	default:
		return fmt.Sprintf("%dK%s", s>>10, suffix)
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}

// Amounts holds a number of bytes for each page size.
type Amounts map[Size]int64

// Sizes returns the page sizes in ascending order.
func (a Amounts) Sizes() []Size { return slices.Sorted(maps.Keys(a)) }

// Plus returns a new map with the sum for each page size, or nil if both operands are empty.
func (a Amounts) Plus(b Amounts) Amounts {
	if len(a)+len(b) == 0 {
		return nil
	}
	sum := make(Amounts, len(a))
	maps.Copy(sum, a)
	for size, bytes := range b {
		sum[size] += bytes
	}
	return sum
}

// Total returns the sum of the bytes over all page sizes.
func (a Amounts) Total() (total int64) {
	for _, bytes := range a {
		total += bytes
	}
	return total
}
