// Package decode reads the YAML and JSON that users write: configs and manifests.
//
// [Parse] turns text into a [Value] for each document, within limits of size and nesting. [Decoder.Decode] then
// compares a Value, field by field, with the Go type that it is to fill. Decode converts the Value to JSON, and passes
// that JSON to encoding/json. Because of this comparison, the Go type decides whether a scalar such as 4 is a number or
// a string, and each error can name its line and field.
//
// [Closest] and [Capacity] suggest the right spelling for a misspelt name.
package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse parses YAML or JSON, and returns the root of each non-empty document. Line endings, byte order marks and UTF-16
// make no difference. Parse refuses more than maxSize bytes, deep nesting, and YAML aliases (*name) that form a cycle
// or expand to a huge size, so the caller may walk the result without limits of its own.
//
// The result is YAML's syntax tree. Converting to JSON first would lose the line numbers and comments, and read a CPU
// list such as 010 as the number 8.
func Parse(data []byte, maxSize int) ([]Value, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("larger than the limit of %s; is this the right file?", formatSize(maxSize))
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("not text; save it as UTF-8: %w", err)
	}
	var roots []Value
	var total expandedSize
	for decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, fmt.Errorf("not valid YAML or JSON: %w%s", err, syntaxHint(data))
		}
		root := Value{}.child(document.Content[0], "")
		if root.IsNull() {
			continue
		}
		if err := total.add(root, 1, limitFor(len(data))); err != nil {
			return nil, err
		}
		// The YAML library attaches a leading comment with a blank line after it, such as a licence, to the document node.
		// Only the root is returned, so move the comment there.
		if document.HeadComment != "" {
			root.Node.HeadComment = document.HeadComment + "\n\n" + root.Node.HeadComment
		}
		roots = append(roots, root)
	}
}

// respellJSON rewrites JSON input so that the YAML library can read all the JSON that kubectl accepts. Most JSON is
// valid YAML, but the library refuses tabs around a value, escaped slashes and surrogate pairs. It also refuses several
// top-level values in a row.
//
// Each JSON object or array at the start of the input becomes a YAML document with the same meaning and line numbers.
// The rest of the input is left as it is.
func respellJSON(data []byte) []byte {
	var out []byte
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		start := decoder.InputOffset()
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return out
		} else if err != nil || (value[0] != '{' && value[0] != '[') {
			return append(out, data[start:]...)
		}
		newlines := bytes.Count(data[start:int(decoder.InputOffset())-len(value)], []byte("\n"))
		if start > 0 {
			newlines = max(newlines, 1)
		}
		out = append(out, bytes.Repeat([]byte("\n"), newlines)...)
		out = append(out, "--- "+jsonSpellings.ReplaceAllStringFunc(string(value), respell)...)
	}
}

// jsonSpellings matches what the YAML library refuses inside JSON: a tab, an escaped slash or a surrogate pair. It also
// matches an escaped backslash, so that the second backslash is not taken for the start of an escape.
var jsonSpellings = regexp.MustCompile(`\t|\\[\\/]|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)`)

// respell takes a piece of JSON that [jsonSpellings] matched, and returns an equivalent that the YAML library accepts.
func respell(match string) string {
	if match == "\t" {
		return " "
	}
	var char string
	_ = json.Unmarshal([]byte(`"`+match+`"`), &char) // The match is part of valid JSON.
	return strings.Trim(strconv.QuoteToASCII(char), `"`)
}

// syntaxHint returns advice to append to a YAML syntax error, or "". It looks for Markdown code fences, tabs and
// no-break spaces. These often come with pasted text, and the parser's own message does not mention them.
func syntaxHint(data []byte) string {
	switch {
	case bytes.Contains(data, []byte("```")):
		return "; remove the lines with ```"
	case bytes.Contains(data, []byte("\n\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(data, []byte("\u00a0")):
		return "; replace the no-break spaces (U+00A0) with plain ones"
	}
	return ""
}
