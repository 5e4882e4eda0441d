package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/spelling"
)

// maxErrors keeps the report on a wholly wrong file readable.
const maxErrors = 10

// value is a part of a document, with the path of fields that leads to it.
type value struct {
	node *yaml.Node
	path string
}

// fields holds the decoder of each field of an object.
type fields map[string]func(value) error

func newValue(node *yaml.Node, path string) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node: node, path: path}
}

func (v value) isNull() bool {
	return v.node == nil || (v.node.Kind == yaml.ScalarNode && v.node.ShortTag() == "!!null")
}

func (v value) isEmptyMapping() bool {
	return v.node.Kind == yaml.MappingNode && len(v.node.Content) == 0
}

func (v value) errorf(format string, args ...any) error {
	where := fmt.Sprintf("line %d", v.node.Line)
	if v.path != "" {
		where += ": " + v.path
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

// describe says what the value is, for an error about what it should be.
func (v value) describe() string {
	switch v.node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.40q", v.node.Value)
	}
}

// text returns a scalar as it was written, whatever type YAML would give it.
func (v value) text(example string) (string, error) {
	if v.node.Kind != yaml.ScalarNode {
		return "", v.errorf("found %s; write a single value such as %s", v.describe(), example)
	}
	return strings.TrimSpace(v.node.Value), nil
}

// entries calls decode for each entry of a mapping, and joins the errors.
func (v value) entries(decode func(name string, key, item value) error) error {
	if v.node.Kind != yaml.MappingNode {
		return v.errorf(`found %s; write a mapping, with "name: value" on each line`, v.describe())
	}
	var errs []error
	firstLine := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := newValue(pair[0], v.path)
		name, err := key.text("a name")
		if line, seen := firstLine[name]; err == nil && seen {
			err = key.errorf("%.40q is already set on line %d; keep only one", name, line)
		}
		if err == nil {
			firstLine[name] = key.node.Line
			err = decode(name, key, newValue(pair[1], strings.TrimPrefix(fmt.Sprintf("%s.%.40s", v.path, name), ".")))
		}
		if err != nil {
			if errs = append(errs, err); len(errs) == maxErrors {
				break
			}
		}
	}
	return errors.Join(errs...)
}

// object decodes a mapping with known fields. A null field counts as unset.
func (v value) object(known fields) error {
	return v.entries(func(name string, key, item value) error {
		decode, ok := known[name]
		if !ok {
			return key.errorf("unknown field %.40q; %s", name, spelling.SuggestField(name, slices.Sorted(maps.Keys(known))))
		}
		if item.isNull() {
			return nil
		}
		return decode(item)
	})
}

// kind decodes a whole document, which must say that it is of the given kind.
func (v value) kind(kind string, known fields) error {
	// The fields of another kind would only bury the one error that matters.
	if found := v.field("kind"); !found.isNull() {
		if err := found.equals(kind); err != nil {
			return err
		}
	}
	known["kind"] = func(value) error { return nil }
	known["apiVersion"] = func(v value) error { return v.equals(v1alpha1.APIVersion) }
	if err := v.object(known); err != nil {
		return err
	}
	if v.field("apiVersion").isNull() || v.field("kind").isNull() {
		return v.errorf(`apiVersion or kind is missing; start with "apiVersion: %s" and "kind: %s"`, v1alpha1.APIVersion, kind)
	}
	return nil
}

// field returns an entry of a mapping, which is null if there is none.
func (v value) field(name string) value {
	if v.node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if strings.TrimSpace(newValue(pair[0], "").node.Value) == name {
				return newValue(pair[1], name)
			}
		}
	}
	return value{}
}

func (v value) equals(want string) error {
	got, err := v.text(want)
	if err == nil && got != want {
		return v.errorf("found %.40q; write %s", got, want)
	}
	return err
}
