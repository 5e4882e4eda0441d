package manifest

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	// quantityPattern bounds the digits and the exponent, since the time to parse
	// a quantity grows with both.
	quantityPattern = regexp.MustCompile(`^([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)(\s*[a-zA-Z]{0,9})$`)
	octalPattern    = regexp.MustCompile(`^[-+]?0\d+$`)

	byteUnits = []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "k", "M", "G", "T", "P", "E"}
	cpuUnits  = []string{"", "m", "u", "n", "k"}
)

// decodeQuantity also refuses units that the API accepts but nobody means, such
// as the thousandths of a byte in "memory: 512m". The key tells what is counted.
func (v value) decodeQuantity(target *resource.Quantity) error {
	text := strings.TrimSpace(v.node.Value)
	match := quantityPattern.FindStringSubmatch(text)
	if match == nil {
		return v.mismatch("an amount such as 4, 500m or 2Gi")
	}
	if err := v.checkNotOctal(); err != nil {
		return err
	}
	number, unit := match[1], match[2]
	name := v.path[strings.LastIndexAny(v.path, "./")+1:]
	isBytes := name == "memory" || strings.HasPrefix(name, "hugepages")
	switch {
	case name == "cpu" && !slices.Contains(cpuUnits, unit):
		return v.errorf("%q in %q is not a unit of CPUs; write a number such as 4, or thousandths such as 500m", unit, text)
	case isBytes && unit == "m" && len(number) > 9:
		// The API server's own spelling of an amount such as 1.2Gi.
	case isBytes && !slices.Contains(byteUnits, unit):
		if meant := strings.ToUpper(strings.TrimSpace(unit)[:1]) + "i"; slices.Contains(byteUnits, meant) {
			return v.errorf("%q in %q is not a unit of memory; did you mean %s%s?", unit, text, number, meant)
		}
		return v.mismatch("an amount of memory such as 512Mi or 2Gi")
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil {
		return v.mismatch("an amount such as 4, 500m or 2Gi")
	}
	// The least that is granted is 1Mi or a page, so a small number is a lost unit.
	if isBytes && unit == "" && amount.Sign() > 0 && amount.CmpInt64(1<<16) < 0 {
		return v.errorf("%s would be that many bytes; give it a unit, as in %[1]sMi", text)
	}
	*target = amount
	return nil
}

// checkNotOctal refuses a number that kubectl and its author would read apart.
func (v value) checkNotOctal() error {
	if v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0 && octalPattern.MatchString(v.node.Value) {
		return v.errorf("kubectl may read %.40s as an octal number; remove the leading zero", v.node.Value)
	}
	return nil
}
