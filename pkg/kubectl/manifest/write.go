package manifest

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/config/decode"
)

var (
	// wordPattern matches text that needs no quotes to be a YAML string. The words in [keywords] match too, but do need
	// quotes.
	wordPattern = regexp.MustCompile(`^(?:[a-zA-Z][-\w./]*|\d+[KMGTP]i|\d+m)$`)
	// keywords are the words that kubectl, which follows YAML 1.1, reads as a boolean or null.
	keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// WriteYAML writes each object as a YAML document. Comments, the order of fields and the spelling of values stay as
// they were read, and YAML aliases (*name) are expanded. If any object is malformed, nothing is written.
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

// WriteJSON writes the objects as a v1 List in JSON. It converts them from YAML as kubectl does, so both formats mean
// the same to kubectl. If any object is malformed, nothing is written.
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

// standalone returns a copy of the object's YAML that can be written as a document of its own. The copy has no YAML
// aliases, and has apiVersion and kind even if the object was an item of a list and left them out. An object that was
// JSON becomes indented YAML. An error means that the object is malformed, for example by a field that is set twice.
func (o Object) standalone() (*yaml.Node, error) {
	root, err := expanded(o.root)
	if err != nil {
		return nil, o.inFile(err)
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

// expanded returns a deep copy of v in which YAML aliases (*name) and merge keys (<<) are replaced by what they refer
// to, so that editing one part of the copy changes no other part.
func expanded(v decode.Value) (*yaml.Node, error) {
	node := *v.Node
	node.Anchor, node.Content = "", nil
	var children []decode.Value
	switch {
	case node.Kind == yaml.MappingNode:
		entries, err := v.Entries()
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			children = append(children, e.Key, e.Value)
		}
	case node.Kind == yaml.SequenceNode:
		children, _ = v.Items()
	case v.IsNull() && node.Value == "":
		// Spell out the null. In {key: }, the YAML encoder would turn the missing value into an empty string.
		node.Value = "null"
	case strings.Contains(node.Value, "\n"):
		// Write multi-line text in YAML's literal style (|), because the encoder garbles the folded style (>). If the text
		// starts with white space, the encoder garbles the literal style too, so put such text in quotes.
		node.Style = node.Style&yaml.TaggedStyle | yaml.LiteralStyle
		if strings.ContainsAny(node.Value[:1], " \t\n") {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	for _, child := range children {
		copied, err := expanded(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, copied)
	}
	return &node, nil
}

// unflow restyles JSON-like YAML as indented YAML: it removes braces, brackets, and the quotes that are not needed.
func unflow(node *yaml.Node) {
	node.Style &^= yaml.FlowStyle
	if node.Style == yaml.DoubleQuotedStyle {
		node.Style = stringNode(node.Value).Style
	}
	for _, child := range node.Content {
		unflow(child)
	}
}

// stringNode returns text as a YAML string. It quotes any text that kubectl might not read as a string, such as "yes".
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
