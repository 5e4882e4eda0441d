package manifest

import (
	"encoding/json"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/config/decode"
)

// templateObject returns a ResourceClaimTemplate as an [Object] whose YAML looks as if a person had written it.
func templateObject(template *resourceapi.ResourceClaimTemplate) (Object, error) {
	node, err := nodeOf(template)
	if err != nil {
		return Object{}, err
	}
	// Marshalling the Go type puts kind before apiVersion, and writes an empty spec.metadata. Swap the first two fields,
	// and drop the empty one.
	node.Content = slices.Concat(node.Content[2:4], node.Content[:2], node.Content[4:])
	deleteField(fieldOf(node, "spec"), "metadata")
	return Object{TypeMeta: template.TypeMeta, root: decode.Value{Node: node}}, nil
}

// edit changes the workload's pod template in root, which is the [Object.standalone] copy of the workload's object. The
// other arguments are the template's old and new versions, and only their differences are applied. The rest of the YAML
// stays as it was written, including its comments and any fields of the pod that neither version has.
func (w Workload) edit(root *yaml.Node, before, after corev1.PodTemplateSpec) error {
	old, err := nodeOf(before)
	if err != nil {
		return err
	}
	updated, err := nodeOf(after)
	if err != nil {
		return err
	}
	node := root
	for _, s := range w.trail {
		if node.Kind == yaml.SequenceNode {
			node = node.Content[s.index]
		} else {
			node = fieldOf(node, s.field)
		}
	}
	patch(node, old, updated)
	return nil
}

// patch edits the YAML tree in its first argument. The other two arguments are an old and a new version of that tree.
// Wherever the versions differ, patch makes the tree match the new version, and it leaves the rest of the tree alone.
// The old version is nil for a field that only the new version has.
func patch(node, before, after *yaml.Node) {
	switch {
	case before == nil || before.Kind != after.Kind || after.Kind == yaml.ScalarNode:
		if !equal(before, after) {
			node.Kind, node.Tag, node.Style = after.Kind, after.Tag, after.Style
			node.Value, node.Content = after.Value, after.Content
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
			if fieldOf(after, pair[0].Value) == nil {
				deleteField(node, pair[0].Value)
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

func deleteField(mapping *yaml.Node, name string) {
	if i := indexOf(mapping, name); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

// ensureField returns the value of the named field in a YAML mapping, and first adds the field if it is absent. The
// given YAML must be a mapping or null; null becomes a mapping.
func ensureField(node *yaml.Node, name string) *yaml.Node {
	if len(node.Content) == 0 {
		node.Kind, node.Tag, node.Style, node.Value = yaml.MappingNode, "", 0, ""
	}
	if indexOf(node, name) < 0 {
		node.Content = append(node.Content, stringNode(name), &yaml.Node{Kind: yaml.MappingNode})
	}
	return fieldOf(node, name)
}

// nodeOf converts a Go value of a Kubernetes API type to a YAML syntax tree in block style, that is, without braces.
func nodeOf(from any) (*yaml.Node, error) {
	data, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	roots, err := decode.Parse(data, math.MaxInt)
	if err != nil {
		return nil, err
	}
	unflow(roots[0].Node)
	return roots[0].Node, nil
}
