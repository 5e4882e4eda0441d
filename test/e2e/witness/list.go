package witness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// List holds the ids of CPUs or of memory nodes, in ascending order.
type List []int

// UnmarshalText reads the kernel's list format, such as "0-2,8".
func (l *List) UnmarshalText(text []byte) error {
	var ids List
	for part := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first {
			return fmt.Errorf("%q is not a list such as 0-2,8", text)
		}
		for id := first; id <= last; id++ {
			ids = append(ids, id)
		}
	}
	*l = ids.union(nil)
	return nil
}

func (l List) union(other List) List {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l, other))))
}

func (l List) minus(other List) List {
	return slices.DeleteFunc(slices.Clone(l), func(id int) bool { return slices.Contains(other, id) })
}

func (l List) intersect(other List) List {
	return l.minus(l.minus(other))
}
