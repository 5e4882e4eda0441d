// Package config decodes the driver's configuration from YAML or JSON.
//
// It is strict about meaning and forgiving about form. An unknown field, a
// repeated one or a wrong unit is an error that names the field, the value and
// the fix. Line endings, byte order marks, UTF-16, empty documents and quotes
// around numbers make no difference.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is the most bytes that a configuration may have. Nesting needs no
// limit of its own: the parser bounds it, and decoding follows the schema, so it
// never descends or expands aliases any deeper than that.
const maxSize = 256 << 10

// parse returns the only document in data that is not empty. If there is none,
// the value is null.
//
// It keeps YAML's syntax tree, because converting to JSON first would lose the
// line numbers, and read a CPU list such as 010 as the number 8.
func parse(data []byte) (value, error) {
	if len(data) > maxSize {
		return value{}, fmt.Errorf("larger than the limit of %d KiB; is this the right file?", maxSize>>10)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return value{}, fmt.Errorf("not text; save it as UTF-8: %w", err)
	}
	if json.Valid(data) {
		// YAML forbids tabs in some places where JSON has them as white space.
		data = bytes.ReplaceAll(data, []byte("\t"), []byte(" "))
	}
	var found value
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return value{}, fmt.Errorf("not valid YAML or JSON: %w%s", err, syntaxHint(data))
		}
		for _, node := range document.Content {
			switch next := newValue(node, ""); {
			case next.isNull():
			case found.isNull():
				found = next
			default:
				return value{}, next.errorf("a second document starts here; keep only one")
			}
		}
	}
}

// syntaxHint names the likely cause of a syntax error, if it is one that pasting
// brings along and that the parser's message does not reveal.
func syntaxHint(data []byte) string {
	for _, suspect := range []struct{ text, hint string }{
		{"```", "; remove the lines with ```"},
		{"\n\t", "; indent with spaces, not tabs"},
		{"\u00a0", "; replace the no-break spaces (U+00A0) with plain ones"},
	} {
		if bytes.Contains(data, []byte(suspect.text)) {
			return suspect.hint
		}
	}
	return ""
}
