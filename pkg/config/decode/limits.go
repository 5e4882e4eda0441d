package decode

import "fmt"

// The limits on the nesting and size of a YAML file, counted as if each YAML alias (*name) were replaced by the value
// that it refers to. Without them, a small file of nested aliases could exhaust the memory.
const (
	// maxDepth is the maximum number of levels to which lists and mappings may be nested.
	maxDepth = 100
	// baseValues is the number of keys, scalars, lists and mappings that a file of any size may have in all.
	baseValues = 1_000_000
	// baseBytes is the number of bytes that the keys and scalars of a file of any size may have together.
	baseBytes = 16 << 20
)

// expandedSize counts the values and bytes that a YAML file would have if each alias (*name) were replaced by the value
// that it refers to.
type expandedSize struct{ values, bytes int }

// limitFor returns the most that a file with the given number of bytes may expand to. The limit of a large file is in
// proportion to its size, and only aliases can take the file beyond it.
func limitFor(size int) expandedSize {
	return expandedSize{values: max(baseValues, size/2), bytes: max(baseBytes, 4*size)}
}

// add counts the YAML value v and everything in it. It fails as soon as maxDepth or the given limit is exceeded.
func (s *expandedSize) add(v Value, depth int, limit expandedSize) error {
	s.values++
	s.bytes += len(v.Node.Value)
	switch {
	case depth > maxDepth:
		return v.Errorf("nested more deeply than the limit of %d levels; is this the right file?", maxDepth)
	case s.values > limit.values || s.bytes > limit.bytes:
		return fmt.Errorf("more than the limit of %d values or %s once its aliases are expanded; split it",
			limit.values, formatSize(limit.bytes))
	}
	for _, node := range v.Node.Content {
		if err := s.add(v.child(node, ""), depth+1, limit); err != nil {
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
