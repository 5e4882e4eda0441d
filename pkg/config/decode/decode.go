package decode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxErrors is the maximum number of errors that are reported for one YAML mapping, so that a wholly wrong file gets a
// short report.
const maxErrors = 10

// QuantityType is the type of [resource.Quantity]. A [Rule] recognizes a quantity by testing t == QuantityType.
var QuantityType = reflect.TypeFor[resource.Quantity]()

// A Rule is a callback that checks or rewrites a YAML value v before a [Decoder] decodes v into the Go type t. To
// refuse v, it returns an error. To rewrite v, it returns a replacement that encoding/json can marshal. To have v
// decoded in the ordinary way, it returns nil, nil.
type Rule func(v Value, t reflect.Type) (any, error)

// Decoder fills Go values from the YAML or JSON documents that [Parse] returns. The zero Decoder is ready to use, and
// refuses unknown fields.
type Decoder struct {
	// SkipUnknown ignores the fields of the YAML that the Go type lacks. Otherwise they are errors.
	SkipUnknown bool
	// SkipNullEntries leaves an entry out of a map if its value is null. Otherwise the entry gets the zero value.
	SkipNullEntries bool
	// Rule, if set, is called for every YAML value before the value is decoded. It is not called for a struct field that
	// is null, or for anything that is skipped because of SkipUnknown or SkipNullEntries.
	Rule Rule
	// KeyRule, if set, is called for every key of a YAML mapping, with the struct or map type t that the mapping is
	// decoded into. It returns the key's standard spelling, such as "2Mi" for "2048Ki". It also returns a noun for that
	// kind of key, such as "page size". If two keys have the same standard spelling, the error message uses that noun.
	KeyRule func(key Value, t reflect.Type) (name, noun string, err error)
}

// Decode decodes the YAML value v, and stores the result through the given pointer. It matches struct fields by their
// JSON names. Fields that are absent or null in v keep their values, and maps gain entries, as with [json.Unmarshal].
// The Go type says how a scalar is read, so 4 and "4" mean the same. An error names the line, the field and the fix.
func (d Decoder) Decode(v Value, into any) error {
	if v.IsNull() {
		return nil
	}
	tree, err := d.normalize(v, reflect.TypeOf(into).Elem())
	if err != nil {
		return err
	}
	return unmarshal(v, tree, into)
}

// unmarshal marshals "tree" as JSON, and unmarshals that JSON into the pointer "into". The tree is the result of
// [Decoder.normalize] for the YAML value v. v is used only to add its line and path to an error.
func unmarshal(v Value, tree, into any) error {
	data, err := json.Marshal(tree)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if err != nil {
		return v.Errorf("%w", err)
	}
	return nil
}

// normalize checks the YAML value v against the Go type t, and converts v to a tree of plain maps, slices and scalars.
// The JSON form of that tree can be unmarshalled into a value of type t.
func (d Decoder) normalize(v Value, t reflect.Type) (any, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if d.Rule != nil {
		if replacement, err := d.Rule(v, t); replacement != nil || err != nil {
			return replacement, err
		}
	}
	untyped := t.Kind() == reflect.Interface
	switch {
	case v.IsNull():
		return nil, nil
	case t == QuantityType:
		_, err := v.Quantity(Anything)
		return v.Amount(), err
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		// A type that unmarshals itself, such as a time or opaque parameters, cannot be checked field by field. Check v by
		// unmarshalling it into a throwaway value now, because an error in the final unmarshalling would lack v's line
		// number.
		tree, err := Decoder{}.normalize(v, reflect.TypeFor[any]())
		return tree, cmp.Or(err, unmarshal(v, tree, reflect.New(t).Interface()))
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return d.mapping(v, t)
	case t.Kind() == reflect.Slice:
		return d.list(v, t.Elem())
	case untyped && v.Node.Kind == yaml.MappingNode:
		return d.mapping(v, reflect.TypeFor[map[string]any]())
	case untyped && v.Node.Kind == yaml.SequenceNode:
		return d.list(v, t)
	}
	return scalar(v, t)
}

// list does the work of [Decoder.normalize] for a YAML list whose items have the Go type t. It stops at the first bad
// item.
func (d Decoder) list(v Value, t reflect.Type) ([]any, error) {
	items, err := v.Items()
	list := make([]any, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		list[i], err = d.normalize(items[i], t)
	}
	return list, err
}

// mapping does the work of [Decoder.normalize] for a YAML mapping, where t is a struct or map type. It continues after
// a bad entry, and returns up to maxErrors errors together.
func (d Decoder) mapping(v Value, t reflect.Type) (map[string]any, error) {
	entries, err := v.Entries()
	if err != nil {
		return nil, err
	}
	object := map[string]any{}
	var errs []error
	for _, e := range entries {
		if err := d.addEntry(object, e, t); err != nil {
			if errs = append(errs, err); len(errs) == maxErrors {
				break
			}
		}
	}
	return object, errors.Join(errs...)
}

// addEntry checks and converts one entry of a YAML mapping, as [Decoder.normalize] does, and adds the result to the
// given map. t is the struct or map type of the whole mapping.
func (d Decoder) addEntry(object map[string]any, e Entry, t reflect.Type) (err error) {
	name, noun := e.Key.Node.Value, ""
	if d.KeyRule != nil {
		if name, noun, err = d.KeyRule(e.Key, t); err != nil {
			return err
		}
	}
	if t.Kind() == reflect.Map {
		if e.Value.IsNull() && d.SkipNullEntries {
			return nil
		}
		if _, seen := object[name]; seen {
			return e.Key.Errorf("%s %.40s is listed twice; keep only one", noun, name)
		}
		object[name], err = d.normalize(e.Value, t.Elem())
		return err
	}
	fields := fieldsOf(t)
	field, known := fields[name]
	switch {
	case !known && !d.SkipUnknown:
		return e.Key.Errorf("unknown field %.40q; %s", name, suggestField(name, slices.Sorted(maps.Keys(fields))))
	case known && !e.Value.IsNull():
		e.Value.Field = name
		object[name], err = d.normalize(e.Value, field)
	}
	return err
}

// fieldsOf returns the types of a struct's fields, by their JSON names.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		} else if name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// scalar converts the YAML scalar v to a boolean, number or string, whichever the Go type t needs. If t is an interface
// type, the YAML decides: 4 is a number, and "4" a string.
func scalar(v Value, t reflect.Type) (any, error) {
	switch zero := reflect.Zero(t); {
	case v.Node.Kind != yaml.ScalarNode:
		return nil, v.Mismatch("a single value")
	case t.Kind() == reflect.Interface:
		var untyped any
		if err := v.Node.Decode(&untyped); err != nil {
			return nil, v.Errorf("%w", err)
		}
		return untyped, nil
	case t.Kind() == reflect.Bool:
		// Decode a copy of the scalar without its quotes, so that "true" in quotes is a boolean too. The YAML library also
		// accepts YAML 1.1's booleans, such as yes, as Kubernetes does.
		word := yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(strings.TrimSpace(v.Node.Value))}
		var b bool
		if err := word.Decode(&b); err != nil {
			return nil, v.Mismatch("true or false")
		}
		return b, nil
	case zero.CanInt():
		if n, ok := v.Int(); ok && !zero.OverflowInt(n) {
			return n, nil
		}
		return nil, v.Mismatch("a whole number")
	case zero.CanFloat():
		if n, ok := v.Float(); ok {
			return n, nil
		}
		return nil, v.Mismatch("a number")
	}
	return v.Node.Value, nil
}
