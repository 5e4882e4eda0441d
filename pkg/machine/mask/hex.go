package mask

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParseHex parses the kernel's mask format, such as "ff,00000001": words of 32 bits, with the
// most significant word first.
func ParseHex(text string) (Set, error) {
	var set Set
	words := strings.Split(text, ",")
	slices.Reverse(words)
	for i, digits := range words {
		word, err := strconv.ParseUint(digits, 16, 32)
		if err != nil || (word != 0 && i*32 >= Limit) {
			return Set{}, fmt.Errorf("%.40q is not a hexadecimal mask of ids below %d", text, Limit)
		}
		for bit := range 32 {
			if word&(1<<bit) != 0 {
				set.Add(i*32 + bit)
			}
		}
	}
	return set, nil
}

// Hex returns the set in the format that [ParseHex] reads, without leading zeros.
func (s Set) Hex() string {
	var words []string
	for _, word := range slices.Backward(s.words[:]) {
		words = append(words, fmt.Sprintf("%08x,%08x", word>>32, uint32(word)))
	}
	if text := strings.TrimLeft(strings.Join(words, ","), "0,"); text != "" {
		return text
	}
	return "0"
}
