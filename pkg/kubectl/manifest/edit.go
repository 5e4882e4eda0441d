package manifest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/document"
)

// New returns the object for a value of an API type that has its TypeMeta set.
func New(from any) (Object, error) {
	node, err := nodeOf(from)
	if err != nil {
		return Object{}, err
	}
	if indexOf(node, "kind") == 0 {
		node.Content = slices.Concat(node.Content[2:4], node.Content[:2], node.Content[4:])
	}
	// Go's types cannot leave out the empty metadata of a template.
	if spec := fieldOf(node, "spec"); spec != nil {
		if i := indexOf(spec, "metadata"); i >= 0 && len(spec.Content[i+1].Content) == 0 {
			spec.Content = slices.Delete(spec.Content, i, i+2)
		}
	}
	objects, err := open(newValue(node, ""), metav1.TypeMeta{})
	if err != nil {
		return Object{}, err
	}
	return objects[0], nil
}

// Peek is like [Object.Decode] for the value at a path of fields, but passes over
// the fields that into lacks. It sets nothing if there is no such value.
func (o Object) Peek(into any, path ...string) error {
	if err := o.root.peek(reflect.ValueOf(into).Elem(), path); err != nil {
		return fmt.Errorf("%s: %w", o.file, err)
	}
	return nil
}

func (v value) peek(target reflect.Value, path []string) error {
	if len(path) == 0 || document.IsNull(v.node) {
		return v.decode(target, skipUnknown)
	}
	entries, err := v.entries()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == path[0] }); i >= 0 {
		return entries[i].peek(target, path[1:])
	}
	return err
}

// Edit returns a copy in which the value at a path of fields has changed as
// before has to become after. Both are of one API type. Whatever they agree on
// stays as it was written, with its comments, and so do fields that they lack.
func (o Object) Edit(before, after any, path ...string) (Object, error) {
	root, err := o.standalone()
	if err != nil {
		return o, err
	}
	old, err := nodeOf(before)
	if err != nil {
		return o, err
	}
	updated, err := nodeOf(after)
	if err != nil {
		return o, err
	}
	node := root
	for _, name := range path {
		node = ensureField(node, name)
	}
	patch(node, old, updated)
	o.root = newValue(root, "")
	return o, nil
}

// patch changes node in the ways that after differs from before, which may be nil.
func patch(node, before, after *yaml.Node) {
	switch {
	case before == nil || before.Kind != after.Kind || after.Kind == yaml.ScalarNode:
		if !equal(before, after) {
			node.Kind, node.Tag, node.Style, node.Value, node.Content = after.Kind, after.Tag, after.Style, after.Value, after.Content
		}
	case after.Kind == yaml.SequenceNode:
		for i, item := range after.Content {
			if i < min(len(before.Content), len(node.Content)) {
				patch(node.Content[i], before.Content[i], item)
			} else {
				node.Content = append(node.Content, item)
			}
		}
		node.Content = node.Content[:len(after.Content)]
	default:
		for pair := range slices.Chunk(before.Content, 2) {
			if i := indexOf(node, pair[0].Value); i >= 0 && fieldOf(after, pair[0].Value) == nil {
				node.Content = slices.Delete(node.Content, i, i+2)
			}
		}
		for pair := range slices.Chunk(after.Content, 2) {
			if old := fieldOf(before, pair[0].Value); !equal(old, pair[1]) {
				patch(ensureField(node, pair[0].Value), old, pair[1])
			}
		}
	}
}

func equal(a, b *yaml.Node) bool {
	return a != nil && a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, equal)
}

func indexOf(mapping *yaml.Node, name string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return i
		}
	}
	return -1
}

func fieldOf(mapping *yaml.Node, name string) *yaml.Node {
	if i := indexOf(mapping, name); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

// ensureField returns a field of a mapping or a null, and adds it if need be.
func ensureField(node *yaml.Node, name string) *yaml.Node {
	if len(node.Content) == 0 {
		node.Kind, node.Tag, node.Style, node.Value = yaml.MappingNode, "", 0, ""
	}
	if indexOf(node, name) < 0 {
		node.Content = append(node.Content, stringNode(name), &yaml.Node{Kind: yaml.MappingNode})
	}
	return fieldOf(node, name)
}

// nodeOf returns a value of an API type as YAML in block style.
func nodeOf(from any) (*yaml.Node, error) {
	data, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	roots, err := document.Parse(data)
	if err != nil {
		return nil, err
	}
	unflow(roots[0])
	return roots[0], nil
}
