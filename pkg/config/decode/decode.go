package manifest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/document"
	"github.com/dranuma/dranuma/pkg/spelling"
)

// unknownFields says what becomes of a field that the target lacks.
type unknownFields bool

const (
	refuseUnknown unknownFields = false
	skipUnknown   unknownFields = true
)

// decode sets target. The target's type, not YAML, says how a scalar is read,
// which is why quotes make no difference. A null leaves the target unset.
func (v value) decode(target reflect.Value, unknown unknownFields) error {
	if document.IsNull(v.node) {
		if _, isAmount := target.Interface().(resource.Quantity); isAmount {
			return v.errorf("the amount is missing; write one or remove the line")
		}
		return nil
	}
	switch target := target.Addr().Interface().(type) {
	case *resource.Quantity:
		return v.decodeQuantity(target)
	case json.Unmarshaler:
		return v.decodeAsJSON(target)
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return v.decode(target.Elem(), unknown)
	case reflect.Struct:
		return v.decodeStruct(target, unknown)
	case reflect.Map:
		return v.decodeMap(target, unknown)
	case reflect.Slice:
		return v.decodeSlice(target, unknown)
	default:
		return v.decodeScalar(target)
	}
}

func (v value) decodeStruct(target reflect.Value, unknown unknownFields) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	fields := fieldsOf(target)
	for _, e := range entries {
		field, known := fields[e.name]
		if !known && unknown == skipUnknown {
			continue
		}
		if !known {
			return e.key.errorf("unknown field %.40q; %s", e.name, spelling.SuggestField(e.name, slices.Sorted(maps.Keys(fields))))
		}
		if err := e.decode(field, unknown); err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf returns a struct's fields by their names in JSON.
func fieldsOf(object reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(fields, fieldsOf(value))
		} else if name != "" && name != "-" {
			fields[name] = value
		}
	}
	return fields
}

func (v value) decodeMap(target reflect.Value, unknown unknownFields) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range entries {
		item := reflect.New(target.Type().Elem()).Elem()
		if err := e.decode(item, unknown); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(e.name).Convert(target.Type().Key()), item)
	}
	return nil
}

func (v value) decodeSlice(target reflect.Value, unknown unknownFields) error {
	items, err := v.items()
	if err != nil {
		return err
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if err := item.decode(target.Index(i), unknown); err != nil {
			return err
		}
	}
	return nil
}

func (v value) decodeScalar(target reflect.Value) error {
	text := strings.TrimSpace(v.node.Value)
	switch {
	case v.node.Kind != yaml.ScalarNode:
		return v.mismatch("a single value")
	case target.Kind() == reflect.String:
		target.SetString(v.node.Value)
	case target.Kind() == reflect.Bool:
		var b bool
		if err := (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(&b); err != nil {
			return v.mismatch("true or false")
		}
		target.SetBool(b)
	case target.CanInt():
		if err := v.checkNotOctal(); err != nil {
			return err
		}
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, target.Type().Bits())
		if err != nil {
			return v.mismatch("a whole number")
		}
		target.SetInt(n)
	default:
		return v.errorf("cannot read a value of type %s", target.Type())
	}
	return nil
}

// decodeAsJSON serves the types without a schema, such as opaque parameters.
func (v value) decodeAsJSON(target json.Unmarshaler) error {
	tree, err := v.untyped()
	if err != nil {
		return err
	}
	data, err := json.Marshal(tree)
	if err == nil {
		err = target.UnmarshalJSON(data)
	}
	if err != nil {
		return v.errorf("%w", err)
	}
	return nil
}

// untyped returns the value as maps, slices and the scalars that YAML sees.
func (v value) untyped() (any, error) {
	switch v.node.Kind {
	case yaml.MappingNode:
		entries, err := v.entries()
		object := map[string]any{}
		for i := 0; i < len(entries) && err == nil; i++ {
			object[entries[i].name], err = entries[i].untyped()
		}
		return object, err
	case yaml.SequenceNode:
		items, err := v.items()
		list := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			list[i], err = items[i].untyped()
		}
		return list, err
	}
	var scalar any
	if err := v.node.Decode(&scalar); err != nil {
		return nil, v.errorf("%w", err)
	}
	return scalar, nil
}
