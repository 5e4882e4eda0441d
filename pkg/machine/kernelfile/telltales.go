package kernelfile

import (
	"hash/maphash"
	"iter"
)

var seed = maphash.MakeSeed()

// Telltales notices when any of a set of files has changed. A loop reads such files in each period, and does its
// costlier work only if one has. The zero value has seen no files, so assigning it forces that work.
type Telltales struct {
	// sum adds up a hash of each file, so the order of the files does not matter.
	sum uint64
}

// Changed reads the files, and reports whether their paths or contents differ from those at the last call. A file that
// cannot be read counts as empty.
func (t *Telltales) Changed(paths iter.Seq[string]) bool {
	before := t.sum
	t.sum = 1
	for path := range paths {
		text, _ := Read(path)
		t.sum += maphash.Comparable(seed, [2]string{path, text})
	}
	return t.sum != before
}
