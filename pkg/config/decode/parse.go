// Package document parses YAML and JSON the way people save them. Line endings,
// byte order marks, UTF-16, comments and empty documents make no difference.
package document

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

// Parse returns the root of each document in data that is not empty. Aliases are
// not expanded, and may form cycles.
//
// It keeps YAML's syntax tree, because converting to JSON first would lose the
// line numbers, and read a CPU list such as 010 as the number 8.
func Parse(data []byte) ([]*yaml.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("not text; save it as UTF-8: %w", err)
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(data))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, fmt.Errorf("not valid YAML or JSON: %w%s", err, syntaxHint(data))
		}
		for _, root := range document.Content {
			if !IsNull(root) {
				root.HeadComment = withDetached(document.HeadComment, root.HeadComment)
				roots = append(roots, root)
			}
		}
	}
}

// withDetached puts a comment that a blank line set apart, such as a licence,
// before a root's own. The parser gives it to the document, which Parse drops.
func withDetached(detached, own string) string {
	if detached == "" {
		return own
	}
	return detached + "\n\n" + own
}

// IsNull reports whether a node is absent, empty or an explicit null.
func IsNull(node *yaml.Node) bool {
	return node == nil || (node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null")
}

// jsonAsYAML rewrites what JSON allows and YAML does not: tabs as white space,
// escaped slashes, surrogate pairs, and one value after another. Lines keep
// their numbers. Data that is not JSON is returned as it is.
func jsonAsYAML(data []byte) []byte {
	var out []byte
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		start := decoder.InputOffset()
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return out
		} else if err != nil || (value[0] != '{' && value[0] != '[') {
			return data
		}
		newlines := bytes.Count(data[start:int(decoder.InputOffset())-len(value)], []byte("\n"))
		if start > 0 {
			newlines = max(newlines, 1)
		}
		out = append(out, bytes.Repeat([]byte("\n"), newlines)...)
		out = append(out, "--- "+jsonSpellings.ReplaceAllStringFunc(string(value), respell)...)
	}
}

// jsonSpellings matches an escaped backslash too, so that what follows it is spared.
var jsonSpellings = regexp.MustCompile(`\t|\\[\\/]|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)`)

// respell gives YAML's spelling of a match of jsonSpellings.
func respell(match string) string {
	switch match {
	case "\t":
		return " "
	case `\\`:
		return match
	}
	var char string
	_ = json.Unmarshal([]byte(`"`+match+`"`), &char) // it is part of valid JSON
	return strings.Trim(strconv.QuoteToASCII(char), `"`)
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
