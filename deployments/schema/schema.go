// Package schema generates the part of the chart's values.schema.json that describes a NodeConfig, from the types of
// the API. Run "go generate ./deployments/schema" after changing them.
//
// The schema has the fields, their types, and every spelling that package config accepts. Rules that compare fields, or
// that need the value of a number in a string, are in the chart's templates/_nodeconfig.tpl.
package schema

//go:generate go run ./cmd/schema ../helm/dranuma/values.schema.json

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// schema is a JSON Schema of draft 7. Each keyword applies only to values of its own type, so one schema can give a
// pattern for strings and a range for numbers.
type schema struct {
	Description string   `json:"description,omitempty"`
	Type        types    `json:"type,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	MaxLength   int      `json:"maxLength,omitempty"`
	Minimum     *int     `json:"minimum,omitempty"`
	Maximum     int      `json:"maximum,omitempty"`
	MaxItems    int      `json:"maxItems,omitempty"`
	Items       *schema  `json:"items,omitempty"`
	Required    []string `json:"required,omitempty"`

	MaxProperties        int                `json:"maxProperties,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitempty"`
}

type types []string

// The patterns of the values that may be written as strings. Helm quotes a pattern when it refuses a value.
const (
	decimal  = `[-+]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})`
	exponent = `[eE][-+]?\d\d?`
	number   = decimal + `(` + exponent + `)?`
	amount   = decimal + `(` + exponent + `|\s*(Ki|Mi|Gi|Ti|Pi|Ei|k|M|G|T|P|E))?`
	boolean  = `[Tt][Rr][Uu][Ee]|[Yy][Ee][Ss]|[Oo][Nn]|[Ff][Aa][Ll][Ss][Ee]|[Nn][Oo]|[Oo][Ff][Ff]`
	pageSize = `0*\d{1,7}\s*(Ki|Mi|Gi)`
	idRange  = `\d+(\s*-\s*\d+)?`
	idList   = `(` + idRange + `(\s*,\s*` + idRange + `)*)?`

	dnsLabel  = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	labelName = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	labelKey  = `(` + dnsLabel + `(\.` + dnsLabel + `)*/)?` + labelName
)

// padded anchors a pattern. Like package config, it allows white space around a key or a value.
func padded(pattern string) string { return `^\s*(` + pattern + `)\s*$` }

// text returns the schema of a string with a pattern, or of a value of one of the other types.
func text(pattern string, others ...string) *schema {
	return &schema{Type: append(others, "string"), Pattern: padded(pattern)}
}

func (s *schema) atLeast(least int) *schema {
	s.Minimum = &least
	return s
}

func (s *schema) between(least, most int) *schema {
	s.Maximum = most
	return s.atLeast(least)
}

// orNull also allows null, which stands for a value that is left out.
func (s *schema) orNull() *schema {
	s.Type = append(s.Type, "null")
	return s
}

// name allows no white space, because the chart names DeviceClasses after pools and roles.
func name(maxLength int) *schema {
	return &schema{Type: types{"string"}, Pattern: "^" + dnsLabel + "$", MaxLength: maxLength}
}

// of returns the schema of a Go type. "field" is the JSON name of the innermost field that holds the value, and
// "owner" is the struct with that field. Like the rules of package config, it recognizes a format by the field's name.
func of(t, owner reflect.Type, field string) (*schema, error) {
	switch {
	case t.Kind() == reflect.Pointer:
		return of(t.Elem(), owner, field)
	case t == reflect.TypeFor[resource.Quantity]():
		return text(amount, "number"), nil
	case t.Kind() == reflect.Bool:
		return text(boolean, "boolean"), nil
	case t.Kind() == reflect.Struct:
		return ofStruct(t)
	case t.Kind() == reflect.Map:
		return ofMap(t, owner, field)
	case t.Kind() == reflect.Slice:
		items, err := of(t.Elem(), owner, field)
		list := &schema{Type: types{"array"}, Items: items}
		if field != "hugepages" {
			list.MaxItems = v1alpha1.MaxEntries
		}
		return list, err
	case field == "name" && owner == reflect.TypeFor[v1alpha1.CPUPool]():
		return name(v1alpha1.MaxPoolName), nil
	}
	switch field {
	case "apiVersion":
		return text(v1alpha1.APIVersion), nil
	case "kind":
		return text(v1alpha1.NodeConfigKind), nil
	case "name", "namespace":
		return name(validation.DNS1123LabelMaxLength), nil
	case "cpus", "numaNodes":
		ids := text(idList, "array", "integer").between(0, mask.Limit-1)
		ids.Items = text(idList, "integer").between(0, mask.Limit-1)
		return ids, nil
	case "numaPreference":
		return text(string(v1alpha1.NUMAPreferencePack + "|" + v1alpha1.NUMAPreferenceSpread)), nil
	case "unaccountedClaims":
		return text(string(v1alpha1.UnaccountedClaimsWarn + "|" + v1alpha1.UnaccountedClaimsRefuse)), nil
	case "size":
		return text(pageSize), nil
	case "pages":
		return text(number, "integer").atLeast(0), nil
	case "cpusPerNUMANode", "maxCPUsPerNUMANode":
		return text(number, "integer").between(1, v1alpha1.MaxCPUs), nil
	case "overcommit":
		return text(number, "number").between(1, v1alpha1.MaxOvercommit), nil
	case "matchLabels":
		return text("("+labelName+")?", "boolean", "number").atLeast(0), nil
	}
	return nil, fmt.Errorf("field %s of %s has no format; add a case for it to package schema", field, owner)
}

// ofStruct refuses unknown fields, and requires those whose JSON tag has no option such as omitempty.
func ofStruct(t reflect.Type) (*schema, error) {
	s := &schema{Type: types{"object"}, Properties: map[string]*schema{}, AdditionalProperties: new(false)}
	for field := range t.Fields() {
		jsonName, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		property, err := of(field.Type, t, jsonName)
		switch {
		case err != nil:
			return nil, err
		case field.Anonymous:
			maps.Copy(s.Properties, property.Properties)
		case optional:
			s.Properties[jsonName] = property.orNull()
		default:
			s.Properties[jsonName], s.Required = property, append(s.Required, jsonName)
		}
	}
	return s, nil
}

func ofMap(t, owner reflect.Type, field string) (*schema, error) {
	values, err := of(t.Elem(), owner, field)
	if err != nil {
		return nil, err
	}
	s := &schema{Type: types{"object"}, AdditionalProperties: new(false)}
	switch {
	case field == "matchLabels":
		// A label may not be null, because without it the selector would match more pods.
		s.PatternProperties, s.MaxProperties = map[string]*schema{padded(labelKey): values}, v1alpha1.MaxEntries
	case t.Key().Kind() == reflect.Int:
		s.PatternProperties = map[string]*schema{padded(`\+?\d+`): values.orNull()}
	case t == reflect.TypeFor[v1alpha1.HugepageAmounts]():
		s.PatternProperties = map[string]*schema{padded(pageSize): values.orNull()}
	default:
		return nil, fmt.Errorf("the keys of field %s of %s have no format; add a case for them to package schema", field, owner)
	}
	return s, nil
}

// Update returns the text of a values.schema.json with definitions.nodeConfig generated anew. The rest of the text,
// which is written by hand, stays as it is.
func Update(file []byte) ([]byte, error) {
	var current struct {
		Definitions struct{ NodeConfig json.RawMessage }
	}
	if err := json.Unmarshal(file, &current); err != nil {
		return nil, fmt.Errorf("decode the schema: %w", err)
	}
	if bytes.Count(file, current.Definitions.NodeConfig) != 1 {
		return nil, errors.New(`cannot find definitions.nodeConfig in the schema; set it to {"title": "new"}`)
	}
	s, err := ofStruct(reflect.TypeFor[v1alpha1.NodeConfig]())
	if err != nil {
		return nil, err
	}
	s.Description = "The fields of a NodeConfig. Do not edit: go generate ./deployments/schema writes this definition."
	generated, err := json.MarshalIndent(s, "    ", "  ")
	generated = stringList.ReplaceAllFunc(generated, func(list []byte) []byte { return bytes.Join(bytes.Fields(list), nil) })
	return bytes.Replace(file, current.Definitions.NodeConfig, generated, 1), err
}

// stringList matches an indented list of words, which reads better on one line.
var stringList = regexp.MustCompile(`\[(\s+"\w+",?)+\s+\]`)
