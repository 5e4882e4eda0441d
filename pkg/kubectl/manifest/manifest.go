// Package manifest reads Kubernetes objects from YAML or JSON files, finds the pod templates in them, converts those to
// use claims, and writes the objects back with their comments and spelling intact.
//
// A repeated field or a wrong unit is an error that names the line and the fix. An unknown field is such an error in
// [Object.Decode], but [Convert] passes unknown fields through. The file's character encoding makes no difference, and
// neither do quotes around numbers.
package manifest

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/config/decode"
)

// maxSize is the maximum number of bytes that a manifest file may have. The largest charts render to about 4 MiB.
const maxSize = 64 << 20

// Object is one Kubernetes object in a YAML or JSON file. Only its apiVersion and kind have been decoded.
type Object struct {
	metav1.TypeMeta
	file string
	root decode.Value
}

// Read returns the Kubernetes objects in a YAML or JSON file, in their order. A list, such as a PodList, is replaced by
// its items. The given file name is put at the start of Read's errors, and of the errors that the objects' methods
// return later.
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
	roots, err := decode.Parse(data, maxSize)
	if err != nil {
		return nil, err
	}
	return openAll(roots, metav1.TypeMeta{})
}

// openAll turns parsed YAML into objects, and replaces each list by its items. An object that lacks apiVersion or kind
// gets them from the given TypeMeta. The items of a PodList, for example, need not say that they are Pods.
func openAll(values []decode.Value, implied metav1.TypeMeta) ([]Object, error) {
	var all []Object
	for _, v := range values {
		// Drop v.Path, so that an error names a field as "spec.x" and not as "items[2].spec.x".
		objects, err := open(decode.Value{Node: v.Node}, implied)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// open returns the object that the given YAML describes. If that object is a list, open returns the list's items
// instead. An object that lacks apiVersion or kind gets them from the given TypeMeta.
func open(root decode.Value, implied metav1.TypeMeta) ([]Object, error) {
	if items, err := root.Items(); err == nil {
		return openAll(items, implied)
	}
	entries, err := root.Entries()
	if err != nil {
		return nil, err
	}
	object := Object{TypeMeta: implied, root: root}
	var items []decode.Value
	for _, e := range entries {
		switch e.Key.Node.Value {
		case "apiVersion":
			object.APIVersion = e.Value.Node.Value
		case "kind":
			object.Kind = e.Value.Node.Value
		case "items":
			items, _ = e.Value.Items() // Ignore the error: only a list's "items" field has to be an array.
		}
	}
	if object.APIVersion == "" || object.Kind == "" {
		return nil, root.Errorf("apiVersion or kind is missing; start each object with both, " +
			`as in "apiVersion: resource.k8s.io/v1" and "kind: ResourceClaim"`)
	}
	itemKind, isList := strings.CutSuffix(object.Kind, "List")
	switch {
	case isList && items != nil:
		return openAll(items, metav1.TypeMeta{APIVersion: object.APIVersion, Kind: itemKind})
	case object.Kind == "List":
		// This List has no items, or its "items" field is malformed. Decode the List only to get an error if it is malformed.
		return nil, strict.Decode(root, &metav1.List{})
	}
	return []Object{object}, nil
}

// Decode decodes the object into a Kubernetes API type, given a pointer to a value of that type. A field that the type
// lacks is an error.
func (o Object) Decode(into any) error {
	return o.inFile(strict.Decode(o.root, into))
}

// peek decodes one part of the object, and stores the result through the given pointer. The path lists the fields that
// lead to that part, such as "spec", "template". peek ignores the fields that the Go type lacks, and sets nothing if
// the object has no such part.
func (o Object) peek(into any, path ...string) error {
	v, err := o.root.Get(path...)
	return o.inFile(cmp.Or(err, lenient.Decode(v, into)))
}

// text returns the scalar at a path of fields, as it is written. It returns "" if the object has no scalar there.
func (o Object) text(path ...string) string {
	if v, _ := o.root.Get(path...); !v.IsNull() {
		return v.Node.Value
	}
	return ""
}

// part returns a value within the object as an Object, so that it can be read and named in errors in the same way.
func (o Object) part(v decode.Value) Object { return Object{file: o.file, root: v} }

// Errorf returns an error that starts with the object's file and line.
func (o Object) Errorf(format string, args ...any) error {
	return o.inFile(o.root.Errorf(format, args...))
}

// inFile puts the name of the object's file before err. It returns nil if err is nil.
func (o Object) inFile(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", o.file, err)
}
