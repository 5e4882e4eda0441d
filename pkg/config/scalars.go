package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// amountPattern bounds the digits and the exponent, since the time to parse a
// quantity grows with both.
var amountPattern = regexp.MustCompile(`^([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE]\+?\d{1,2})?)\s*([a-zA-Z]{0,9})$`)

// thousandsPattern matches a number such as 2.000, which is 2 or 2000 by locale.
var thousandsPattern = regexp.MustCompile(`\.\d{3}$`)

var memoryUnits = []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "k", "M", "G", "T", "P"}

// memory decodes a Kubernetes quantity of bytes.
func (v value) memory() (resource.Quantity, error) {
	text, err := v.text("2Gi")
	if err != nil {
		return resource.Quantity{}, err
	}
	if match := amountPattern.FindStringSubmatch(text); match != nil {
		number, unit := match[1], match[2]
		if slices.Contains(memoryUnits, unit) {
			if amount, err := resource.ParseQuantity(number + unit); err == nil {
				amount.RoundUp(0) // 1.1Gi is not a whole number of bytes.
				return amount, nil
			}
		} else if meant := strings.ToUpper(unit[:1]) + "i"; slices.Contains(memoryUnits, meant) {
			return resource.Quantity{}, v.errorf("%q in %q is not a unit of memory; did you mean %s%s?", unit, text, number, meant)
		}
	}
	return resource.Quantity{}, v.errorf("%.40q is not an amount of memory; write one such as 512Mi or 2Gi", text)
}

// cpu decodes a Kubernetes quantity of CPUs.
func (v value) cpu() (resource.Quantity, error) {
	text, err := v.text("500m")
	if err != nil {
		return resource.Quantity{}, err
	}
	if match := amountPattern.FindStringSubmatch(text); match != nil && (match[2] == "" || match[2] == "m") {
		if amount, err := resource.ParseQuantity(match[1] + match[2]); err == nil {
			return amount, nil
		}
	}
	return resource.Quantity{}, v.errorf("%.40q is not an amount of CPU; write one such as 500m or 2", text)
}

// label decodes a name of the kind that Kubernetes gives containers.
func (v value) label() (string, error) {
	text, err := v.text("app")
	if err == nil && len(validation.IsDNS1123Label(text)) > 0 {
		err = v.errorf("%.70q is not a name; write a short one, of lower-case letters, digits and inner hyphens", text)
	}
	return text, err
}

// ids decodes a list of CPUs or NUMA nodes in the kernel's format, or a YAML list
// of such lists, and returns it in the kernel's spelling.
func (v value) ids() (string, error) {
	items := []*yaml.Node{v.node}
	if v.node.Kind == yaml.SequenceNode {
		items = v.node.Content
	}
	var all mask.Set
	for _, node := range items {
		item := newValue(node, v.path)
		text, err := item.text(`"0-3,8"`)
		if err != nil {
			return "", err
		}
		set, err := mask.Parse(text)
		if err != nil {
			return "", item.errorf("%w", err)
		}
		all = all.Union(set)
	}
	return all.String(), nil
}

// boolean also takes YAML 1.1's spellings, as Kubernetes does.
func (v value) boolean() (bool, error) {
	text, err := v.text("true")
	if err != nil {
		return false, err
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, v.errorf("found %.40q; write true or false", text)
}

// count decodes a whole number. Tools that hold numbers as floats, such as Helm,
// may write one with a fraction of zero or an exponent.
func (v value) count() (int64, error) {
	text, err := v.text("512")
	if err != nil {
		return 0, err
	}
	if match := amountPattern.FindStringSubmatch(text); match != nil && match[2] == "" && !thousandsPattern.MatchString(text) {
		if n, err := strconv.ParseFloat(match[1], 64); err == nil && n >= 0 && n < 1<<53 && n == float64(int64(n)) {
			return int64(n), nil
		}
	}
	return 0, v.errorf("%.40q is not a count; write a whole number without a unit, such as 512", text)
}

// pageSize decodes a page size, and returns it in Kubernetes' spelling.
func (v value) pageSize() (string, error) {
	text, err := v.text("2Mi")
	if err != nil {
		return "", err
	}
	if match := amountPattern.FindStringSubmatch(text); match != nil {
		text = match[1] + match[2]
	}
	size, err := hugepage.ParseSize(text)
	if err != nil {
		return "", v.errorf("%w", err)
	}
	return size.String(), nil
}

// oneOf decodes a choice between two words.
func oneOf[T ~string](a, b T) decoder[T] {
	return func(v value) (T, error) {
		text, err := v.text(string(a))
		if err == nil && T(text) != a && T(text) != b {
			err = v.errorf("found %.40q; write %s or %s", text, a, b)
		}
		return T(text), err
	}
}
