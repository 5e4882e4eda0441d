package decode

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value is a scalar, list or mapping in a parsed YAML document, together with its position for error messages. The zero
// Value stands for a field that is absent.
type Value struct {
	// Node is the value's YAML syntax tree. Where the file has an alias (*name), Node is what the alias refers to.
	Node *yaml.Node
	// Path leads from the document's root to the value, as in "pools[0].name".
	Path string
	// Field is the JSON name of the innermost struct field that holds the value, directly or in a list or a map. A
	// [Decoder] sets it, so that a [Rule] can tell which field it is called for.
	Field string
}

// Entry is a key of a YAML mapping, with its value.
type Entry struct{ Key, Value Value }

func (v Value) child(node *yaml.Node, path string) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{Node: node, Path: path, Field: v.Field}
}

// IsNull reports whether the value is absent, left empty or an explicit null.
func (v Value) IsNull() bool {
	return v.Node == nil || (v.Node.Kind == yaml.ScalarNode && v.Node.ShortTag() == "!!null")
}

// Errorf returns an error that starts with the value's line and path. The value must not be absent.
func (v Value) Errorf(format string, args ...any) error {
	where := fmt.Sprintf("line %d", v.Node.Line)
	if v.Path != "" {
		where += ": " + v.Path
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// Mismatch returns an error for a YAML value of the wrong form. For example, Mismatch("a number") gives `found "x";
// write a number`.
func (v Value) Mismatch(want string) error {
	return v.Errorf("found %s; write %s", v.describe(), want)
}

// NotA returns an error that says what the value should have been, and what to write instead. For example, NotA("a page
// size", "2Mi") gives `"3x" is not a page size; write 2Mi`.
func (v Value) NotA(expected, want string) error {
	return v.Errorf("%s is not %s; write %s", v.describe(), expected, want)
}

func (v Value) describe() string {
	switch v.Node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.40q", v.Node.Value)
}

// Get looks up a path of keys in nested YAML mappings, so Get("spec", "template") returns spec.template. The result is
// null if a key is absent or a value on the way is null. An error means that a value on the way is not a valid mapping.
func (v Value) Get(path ...string) (Value, error) {
	if len(path) == 0 || v.IsNull() {
		return v, nil
	}
	entries, err := v.Entries()
	for _, e := range entries {
		if e.Key.Node.Value == path[0] {
			return e.Value.Get(path[1:]...)
		}
	}
	return Value{}, err
}

// Items returns the elements of a list, or an error if the value is not a list.
func (v Value) Items() ([]Value, error) {
	if v.Node.Kind != yaml.SequenceNode {
		return nil, v.Mismatch(`a list, with "- " before each item`)
	}
	items := make([]Value, len(v.Node.Content))
	for i, node := range v.Node.Content {
		items[i] = v.child(node, fmt.Sprintf("%s[%d]", v.Path, i))
	}
	return items, nil
}

// Entries returns a YAML mapping's own entries, followed by those that it inherits through YAML's merge key "<<" and
// does not override. It returns an error if v is not a mapping, or if a key is written twice or is not a scalar.
func (v Value) Entries() ([]Entry, error) {
	if v.Node.Kind != yaml.MappingNode {
		return nil, v.Mismatch(`a mapping, with "name: value" on each line`)
	}
	var entries []Entry
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(v.Node.Content, 2) {
		key := v.child(pair[0], v.Path)
		name := key.Node.Value
		if key.Node.Kind != yaml.ScalarNode {
			return nil, key.Mismatch("a name, and render any template first")
		}
		if line, seen := lines[name]; seen {
			return nil, key.Errorf("%.40q is already set on line %d; keep only one%s", name, line, separatorHint(key))
		}
		lines[name] = key.Node.Line
		value := v.child(pair[1], strings.TrimPrefix(fmt.Sprintf("%s.%.40s", v.Path, name), "."))
		switch {
		case key.Node.ShortTag() != "!!merge":
			entries = append(entries, Entry{key, value})
		case value.Node.Kind == yaml.SequenceNode:
			merged = value.Node.Content
		default:
			merged = pair[1:]
		}
	}
	for _, node := range merged {
		more, err := v.child(node, v.Path).Entries()
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if _, seen := lines[e.Key.Node.Value]; !seen {
				lines[e.Key.Node.Value] = e.Key.Node.Line
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

// separatorHint returns extra advice for the error about a repeated key, or "". A second apiVersion or kind at the top
// level suggests that the "---" between two objects was forgotten.
func separatorHint(key Value) string {
	if key.Path == "" && (key.Node.Value == "apiVersion" || key.Node.Value == "kind") {
		return ", or put a line with --- between two objects"
	}
	return ""
}
