package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a part of a document, with the path of fields that leads to it.
type value struct {
	node *yaml.Node
	path string
}

// entry is a value of a mapping, with its key and the key's line.
type entry struct {
	value
	name string
	key  value
}

func newValue(node *yaml.Node, path string) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node: node, path: path}
}

func (v value) errorf(format string, args ...any) error {
	where := fmt.Sprintf("line %d", v.node.Line)
	if v.path != "" {
		where += ": " + v.path
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// mismatch says that the value should have been something else.
func (v value) mismatch(want string) error {
	switch v.node.Kind {
	case yaml.MappingNode:
		return v.errorf("found a mapping; write %s", want)
	case yaml.SequenceNode:
		return v.errorf("found a list; write %s", want)
	default:
		return v.errorf("found %.40q; write %s", v.node.Value, want)
	}
}

// items returns the elements of a list.
func (v value) items() ([]value, error) {
	if v.node.Kind != yaml.SequenceNode {
		return nil, v.mismatch(`a list, with "- " before each item`)
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = newValue(node, fmt.Sprintf("%s[%d]", v.path, i))
	}
	return items, nil
}

// entries returns the entries of a mapping, then those that it merges with "<<"
// and does not override. A key that is written twice is an error.
func (v value) entries() ([]entry, error) {
	if v.node.Kind != yaml.MappingNode {
		return nil, v.mismatch(`a mapping, with "name: value" on each line`)
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := newValue(pair[0], v.path)
		name := key.node.Value
		if key.node.Kind != yaml.ScalarNode {
			return nil, key.mismatch("a name, and render any template first")
		}
		if line, seen := lines[name]; seen {
			return nil, key.errorf("%.40q is already set on line %d; keep only one%s", name, line, separatorHint(v, name))
		}
		lines[name] = key.node.Line
		if key.node.ShortTag() != "!!merge" {
			path := strings.TrimPrefix(fmt.Sprintf("%s.%.40s", v.path, name), ".")
			own = append(own, entry{value: newValue(pair[1], path), name: name, key: key})
			continue
		}
		var err error
		if merged, err = newValue(pair[1], v.path).merged(); err != nil {
			return nil, err
		}
	}
	for _, e := range merged {
		if _, seen := lines[e.name]; !seen {
			lines[e.name] = e.key.node.Line
			own = append(own, e)
		}
	}
	return own, nil
}

// merged returns the entries of the mapping, or list of them, after a "<<".
func (v value) merged() ([]entry, error) {
	if v.node.Kind != yaml.SequenceNode {
		return v.entries()
	}
	var all []entry
	for _, node := range v.node.Content {
		entries, err := newValue(node, v.path).entries()
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func separatorHint(mapping value, repeated string) string {
	if mapping.path == "" && (repeated == "apiVersion" || repeated == "kind") {
		return ", or put a line with --- between two objects"
	}
	return ""
}
