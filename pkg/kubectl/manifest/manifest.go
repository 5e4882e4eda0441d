// Package manifest reads Kubernetes objects from YAML or JSON files, and writes
// them back with edits.
//
// It is strict about meaning and forgiving about form: an unknown field, a
// repeated one or a wrong unit is an error that names the line and the fix,
// while the encoding and quotes around numbers make no difference.
package manifest

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/document"
)

// maxSize is the most bytes that a file may have.
const maxSize = 4 << 20

// Object is one object of a file. Only its kind has been looked at.
type Object struct {
	metav1.TypeMeta
	file string
	root value
}

// Read returns the objects of a file in their order, with the items of a list
// in its place. Errors, those of the objects too, start with the given name.
func Read(name string, r io.Reader) ([]Object, error) {
	objects, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := range objects {
		objects[i].file = name
	}
	return objects, nil
}

func read(r io.Reader) ([]Object, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB; is this the right file?", maxSize>>20)
	}
	roots, err := document.Parse(data)
	if err != nil {
		return nil, err
	}
	if err := checkLimits(roots); err != nil {
		return nil, err
	}
	return openAll(roots, metav1.TypeMeta{})
}

// openAll returns the objects in nodes. The items of a list of one kind may
// leave their own kind out, and implied stands in for it.
func openAll(nodes []*yaml.Node, implied metav1.TypeMeta) ([]Object, error) {
	var all []Object
	for _, node := range nodes {
		objects, err := open(newValue(node, ""), implied)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func open(root value, implied metav1.TypeMeta) ([]Object, error) {
	if root.node.Kind == yaml.SequenceNode {
		return openAll(root.node.Content, implied)
	}
	entries, err := root.entries()
	if err != nil {
		return nil, err
	}
	object := Object{TypeMeta: implied, root: root}
	var items *yaml.Node
	for _, e := range entries {
		switch e.name {
		case "apiVersion":
			object.APIVersion = e.node.Value
		case "kind":
			object.Kind = e.node.Value
		case "items":
			items = e.node
		}
	}
	if object.APIVersion == "" || object.Kind == "" {
		return nil, root.errorf(`apiVersion or kind is missing; start each object with both, as in "apiVersion: resource.k8s.io/v1" and "kind: ResourceClaim"`)
	}
	itemKind, isList := strings.CutSuffix(object.Kind, "List")
	switch {
	case isList && items != nil && items.Kind == yaml.SequenceNode:
		return openAll(items.Content, metav1.TypeMeta{APIVersion: object.APIVersion, Kind: itemKind})
	case object.Kind == "List":
		// It is empty or wrong, and decoding tells which.
		return nil, root.decode(reflect.ValueOf(&metav1.List{}).Elem(), refuseUnknown)
	}
	return []Object{object}, nil
}

// Decode fills the API type that into points to.
func (o Object) Decode(into any) error {
	if err := o.root.decode(reflect.ValueOf(into).Elem(), refuseUnknown); err != nil {
		return fmt.Errorf("%s: %w", o.file, err)
	}
	return nil
}

// Errorf returns an error that says where the object starts.
func (o Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", o.file, o.root.errorf(format, args...))
}
