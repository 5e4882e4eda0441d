package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/document"
)

var (
	// wordPattern matches text that is a string without quotes, unless it is a keyword.
	wordPattern = regexp.MustCompile(`^(?:[a-zA-Z][-\w./]*|\d+[KMGTP]i|\d+m)$`)
	// keywords are those of YAML 1.1, which kubectl reads.
	keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// WriteYAML writes each object as a document, or nothing if one of them is faulty.
// Comments, the order of fields and the spelling of values stay as they were
// read. Aliases are expanded.
func WriteYAML(w io.Writer, objects []Object) error {
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		var err error
		if documents[i], err = object.yaml(); err != nil {
			return err
		}
	}
	_, err := w.Write(bytes.Join(documents, []byte("---\n")))
	return err
}

// WriteJSON writes the objects as a v1 List, with the values that kubectl would
// read from them, or nothing if one of them is faulty.
func WriteJSON(w io.Writer, objects []Object) error {
	items := make([]json.RawMessage, len(objects))
	for i, object := range objects {
		data, err := object.yaml()
		if err != nil {
			return err
		}
		if items[i], err = kubeyaml.YAMLToJSON(data); err != nil {
			return object.Errorf("%w", err)
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", items})
}

// Check reports what would keep the object from being written, such as a field
// that is set twice.
func (o Object) Check() error {
	_, err := o.standalone()
	return err
}

func (o Object) yaml() ([]byte, error) {
	root, err := o.standalone()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err = encoder.Encode(root); err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, o.Errorf("%w", err)
	}
	return out.Bytes(), nil
}

// standalone returns a copy of the object that needs neither the rest of its
// file nor the list that it was in. One that was JSON becomes block YAML.
func (o Object) standalone() (*yaml.Node, error) {
	root, err := o.root.expanded()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.file, err)
	}
	for _, pair := range [][2]string{{"kind", o.Kind}, {"apiVersion", o.APIVersion}} {
		if indexOf(root, pair[0]) < 0 {
			root.Content = slices.Insert(root.Content, 0, stringNode(pair[0]), stringNode(pair[1]))
		}
	}
	if root.Style&yaml.FlowStyle != 0 {
		unflow(root)
	}
	return root, nil
}

// expanded returns a copy without aliases and merges, so that a change in one
// place shows in no other.
func (v value) expanded() (*yaml.Node, error) {
	node := *v.node
	node.Anchor, node.Content = "", nil
	var children []value
	switch {
	case node.Kind == yaml.MappingNode:
		entries, err := v.entries()
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			children = append(children, e.key, e.value)
		}
	case node.Kind == yaml.SequenceNode:
		children, _ = v.items()
	case document.IsNull(&node) && node.Value == "":
		// The encoder would make an empty string of it between braces.
		node.Value = "null"
	case strings.Contains(node.Value, "\n"):
		// It also garbles folded text, and literal text that starts with white space.
		node.Style = node.Style&yaml.TaggedStyle | yaml.LiteralStyle
		if strings.ContainsAny(node.Value[:1], " \t\n") {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	for _, child := range children {
		copied, err := child.expanded()
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, copied)
	}
	return &node, nil
}

// unflow removes braces, brackets and the quotes around plain words.
func unflow(node *yaml.Node) {
	node.Style &^= yaml.FlowStyle
	if node.Style == yaml.DoubleQuotedStyle {
		node.Style = stringNode(node.Value).Style
	}
	for _, child := range node.Content {
		unflow(child)
	}
}

func stringNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case strings.Contains(text, `"`) && !strings.Contains(text, "\n"):
		node.Style = yaml.SingleQuotedStyle
	case !wordPattern.MatchString(text) || slices.Contains(keywords, strings.ToLower(text)):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
