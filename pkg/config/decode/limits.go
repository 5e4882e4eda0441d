package decode

import "fmt"

// The limits on the nesting and size of a YAML file, counted as if each YAML alias (*name) were replaced by the value
// that it refers to. Without them, a small file of nested aliases could exhaust the memory.
const (
	// maxDepth is the maximum number of levels to which lists and mappings may be nested.
	maxDepth = 100
	// maxValues is the maximum number of keys, scalars, lists and mappings that a file may have in all.
	maxValues = 1_000_000
	// maxBytes is the maximum number of bytes that all keys and scalars may have together.
	maxBytes = 16 << 20
)

// expandedSize counts the values and bytes that a YAML file would have if each alias (*name) were replaced by the value
// that it refers to.
type expandedSize struct{ values, bytes int }

// add counts the YAML value v and everything in it. It fails as soon as maxDepth, maxValues or maxBytes is exceeded.
func (s *expandedSize) add(v Value, depth int) error {
	s.values++
	s.bytes += len(v.Node.Value)
	switch {
	case depth > maxDepth:
		return v.Errorf("nested more deeply than the limit of %d levels; is this the right file?", maxDepth)
	case s.values > maxValues || s.bytes > maxBytes:
		return fmt.Errorf("more than the limit of %d values or %s once its aliases are expanded; split it",
			maxValues, formatSize(maxBytes))
	}
	for _, node := range v.Node.Content {
		if err := s.add(v.child(node, ""), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func formatSize(bytes int) string {
	if bytes >= 1<<20 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}
