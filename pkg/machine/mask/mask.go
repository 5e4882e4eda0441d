// Package mask holds sets of CPU or NUMA node ids as bit masks. The hook imports this package, so
// it uses only the standard library.
package mask

import (
	"fmt"
	"iter"
	"math/bits"
)

// Limit is one more than the highest id that a Set can hold.
const Limit = 4096

// Set is a set of CPU ids or NUMA node ids, each below [Limit]. It is a plain value: the zero Set is
// empty, == compares the ids, and only Add and Remove change their receiver.
type Set struct {
	words [Limit / 64]uint64
}

// Of returns the set of the given ids. It panics if an id is negative, or not below [Limit].
func Of(ids ...int) Set {
	var s Set
	for _, id := range ids {
		s.Add(id)
	}
	return s
}

// Range returns the set of the ids between the two given ones, both included.
func Range(first, last int) Set {
	var s Set
	for id := first; id <= last; id++ {
		s.Add(id)
	}
	return s
}

// Add puts id in the set. It panics if id is negative, or not below [Limit]. Use [Parse], which
// returns an error instead, for ids from outside the program.
func (s *Set) Add(id int) {
	if id < 0 || id >= Limit {
		panic(fmt.Sprintf("mask: id %d is outside 0-%d", id, Limit-1))
	}
	s.words[id/64] |= 1 << (id % 64)
}

// Remove takes id out of the set, if it is there.
func (s *Set) Remove(id int) {
	if id >= 0 && id < Limit {
		s.words[id/64] &^= 1 << (id % 64)
	}
}

// Has reports whether id is in the set.
func (s Set) Has(id int) bool {
	return id >= 0 && id < Limit && s.words[id/64]&(1<<(id%64)) != 0
}

// Len returns the number of ids in the set.
func (s Set) Len() int {
	n := 0
	for i := range s.words {
		n += bits.OnesCount64(s.words[i])
	}
	return n
}

// IsZero reports whether the set is empty. It has this name so that the omitzero option of
// encoding/json calls it.
func (s Set) IsZero() bool { return s == Set{} }

// First returns the lowest id, or -1 if the set is empty.
func (s Set) First() int {
	for i := range s.words {
		if w := s.words[i]; w != 0 {
			return i*64 + bits.TrailingZeros64(w)
		}
	}
	return -1
}

// All yields the ids in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range s.words {
			for w := s.words[i]; w != 0; w &= w - 1 {
				if !yield(i*64 + bits.TrailingZeros64(w)) {
					return
				}
			}
		}
	}
}

// Union returns the ids that are in either set.
func (s Set) Union(o Set) Set {
	for i := range s.words {
		s.words[i] |= o.words[i]
	}
	return s
}

// Intersect returns the ids that are in both sets.
func (s Set) Intersect(o Set) Set {
	for i := range s.words {
		s.words[i] &= o.words[i]
	}
	return s
}

// Minus returns the ids of s that are not in o.
func (s Set) Minus(o Set) Set {
	for i := range s.words {
		s.words[i] &^= o.words[i]
	}
	return s
}

// Overlaps reports whether the sets share an id.
func (s Set) Overlaps(o Set) bool { return !s.Intersect(o).IsZero() }

// Contains reports whether every id of o is in s.
func (s Set) Contains(o Set) bool { return o.Minus(s).IsZero() }
