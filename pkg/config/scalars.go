package config

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/mask"
)

// amountPattern bounds the digits and the exponent, since the time to parse a
// quantity grows with both.
var amountPattern = regexp.MustCompile(`^([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE]\+?\d{1,2})?)\s*([a-zA-Z]{0,9})$`)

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
				return amount, nil
			}
		} else if meant := strings.ToUpper(unit[:1]) + "i"; slices.Contains(memoryUnits, meant) {
			return resource.Quantity{}, v.errorf("%q in %q is not a unit of memory; did you mean %s%s?", unit, text, number, meant)
		}
	}
	return resource.Quantity{}, v.errorf("%.40q is not an amount of memory; write one such as 512Mi or 2Gi", text)
}

// cpus decodes a list in the kernel's format, or a YAML list of such lists.
func (v value) cpus() (mask.Set, error) {
	items := []*yaml.Node{v.node}
	if v.node.Kind == yaml.SequenceNode {
		items = v.node.Content
	}
	var all mask.Set
	for _, node := range items {
		item := newValue(node, v.path)
		text, err := item.text(`"0-3,8"`)
		if err != nil {
			return mask.Set{}, err
		}
		set, err := mask.Parse(text)
		if err != nil {
			return mask.Set{}, item.errorf("%w", err)
		}
		all = all.Union(set)
	}
	return all, nil
}
