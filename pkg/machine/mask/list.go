package mask

import (
	"fmt"
	"strconv"
	"strings"
)

// Parse parses the kernel's list format, such as "0-3,8". White space is allowed around any number.
// A blank list is the empty set.
//
// k8s.io/utils/cpuset is not used here, because it expands a range of any size before its caller
// can refuse the range.
func Parse(list string) (Set, error) {
	var s Set
	if strings.TrimSpace(list) == "" {
		return s, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, okFirst := parseID(from)
		last, okLast := parseID(to)
		switch item = strings.TrimSpace(item); {
		case !okFirst || !okLast:
			return Set{}, fmt.Errorf(`%.40q is not an id from 0 to %d or a range of them; write a list such as "0-3,8"`,
				item, Limit-1)
		case first > last:
			return Set{}, fmt.Errorf("range %.40q runs backwards; write \"%d-%d\"", item, last, first)
		}
		s = s.Union(Range(first, last))
	}
	return s, nil
}

func parseID(text string) (int, bool) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	return int(id), err == nil && id < Limit
}

// MustParse is like [Parse], but panics on an error. It is meant for literals.
func MustParse(list string) Set {
	s, err := Parse(list)
	if err != nil {
		panic(err)
	}
	return s
}

// String returns the set in the kernel's list format.
func (s Set) String() string {
	var out []byte
	for id := range s.ends().All() {
		if s.Has(id - 1) {
			out = append(out, '-')
		} else if len(out) > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendInt(out, int64(id), 10)
	}
	return string(out)
}

// ends returns the first and the last id of each run of consecutive ids.
func (s Set) ends() (ends Set) {
	for i, word := range &s.words {
		below, above := word<<1, word>>1
		if i > 0 {
			below |= s.words[i-1] >> 63
		}
		if i+1 < len(s.words) {
			above |= s.words[i+1] << 63
		}
		ends.words[i] = word &^ (below & above)
	}
	return ends
}

// MarshalText implements [encoding.TextMarshaler] with the list format.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler] with [Parse].
func (s *Set) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*s = parsed
	return nil
}
