// Package config decodes the driver's configuration from YAML or JSON.
//
// It is strict about meaning and forgiving about form. An unknown field, a
// repeated one or a wrong unit is an error that names the field, the value and
// the fix. Line endings, byte order marks, UTF-16, empty documents and quotes
// around numbers make no difference.
package config

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/document"
)

// maxSize is the most bytes that a configuration may have. Nesting needs no
// limit of its own: the parser bounds it, and decoding follows the schema, so it
// never descends or expands aliases any deeper than that.
const maxSize = 256 << 10

// parse returns the only document in data that is not empty. If there is none,
// the value is null.
func parse(data []byte) (value, error) {
	if len(data) > maxSize {
		return value{}, fmt.Errorf("larger than the limit of %d KiB; is this the right file?", maxSize>>10)
	}
	roots, err := document.Parse(data)
	if err != nil || len(roots) == 0 {
		return value{}, err
	}
	if len(roots) > 1 {
		return value{}, newValue(roots[1], "").errorf("a second document starts here; keep only one")
	}
	return newValue(roots[0], ""), nil
}
