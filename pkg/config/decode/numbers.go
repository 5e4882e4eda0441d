package decode

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Measure says what a quantity counts, and so which units it may have.
type Measure int

// The things that a quantity can count.
const (
	// Anything makes [Value.Quantity] accept every unit that Kubernetes does.
	Anything Measure = iota
	// CPUs is for an amount of CPU, such as 2 or 500m.
	CPUs
	// Bytes is for an amount of memory or hugepages, such as 2Gi.
	Bytes
)

var (
	// amountPattern matches a number and its unit. It bounds the digits and the exponent, since the time to parse a
	// quantity grows with both.
	amountPattern = regexp.MustCompile(
		`^([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)\s*([a-zA-Z]{0,9})$`)
	// thousandsPattern matches the end of a number such as 2.000, which is 2 or 2000 depending on the author's locale.
	thousandsPattern = regexp.MustCompile(`\.\d{3}$`)

	byteUnits = []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "k", "M", "G", "T", "P", "E"}
	cpuUnits  = []string{"", "m", "u", "n", "k"}
)

// split returns the number and the unit of a scalar such as "2 Gi". Both are empty if the value has another form.
func (v Value) split() (number, unit string) {
	if match := amountPattern.FindStringSubmatch(strings.TrimSpace(v.Node.Value)); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// Amount returns the text of a YAML value that is a number with an optional unit, without white space: "2Gi" for "2
// Gi". It returns "" for any other value.
func (v Value) Amount() string {
	number, unit := v.split()
	return number + unit
}

// Float reads a decimal number, with or without quotes. It returns false for any other value.
func (v Value) Float() (float64, bool) {
	number, unit := v.split()
	n, err := strconv.ParseFloat(number, 64)
	return n, err == nil && unit == ""
}

// Int reads a whole decimal number, with or without quotes. It returns false for any other value. It accepts forms such
// as 1e+06 and 2.0, because tools such as Helm hold every number as a float, and write it that way.
func (v Value) Int() (int64, bool) {
	text := strings.TrimSpace(v.Node.Value)
	if n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64); err == nil {
		return n, true
	}
	n, ok := v.Float()
	isExact := n == math.Trunc(n) && math.Abs(n) < 1<<53
	return int64(n), ok && isExact && !thousandsPattern.MatchString(text)
}

// Quantity reads a Kubernetes quantity with the given [Measure], such as [Bytes]. It refuses a unit that Kubernetes
// accepts but that must be a mistake, such as the thousandths of a byte in "memory: 512m".
func (v Value) Quantity(measure Measure) (resource.Quantity, error) {
	number, unit := v.split()
	// Allow the unit "m" for bytes if the number has more than 9 characters, because the API server itself rewrites 1.2Gi
	// as 1288490188800m. With a shorter number, as in 512m, the unit "m" counts as a mistake.
	isByteUnit := slices.Contains(byteUnits, unit) || (unit == "m" && len(number) > 9)
	amount, err := resource.ParseQuantity(number + unit)
	switch {
	case measure == CPUs && !slices.Contains(cpuUnits, unit):
		err = v.Errorf("%q in %q is not a unit of CPUs; write a number such as 4, or thousandths such as 500m",
			unit, v.Node.Value)
	case measure == Bytes && (err != nil || !isByteUnit):
		err = v.NotA("an amount of memory", "an amount such as 512Mi or 2Gi")
		if meant := strings.ToUpper(unit[:min(1, len(unit))]) + "i"; !isByteUnit && slices.Contains(byteUnits, meant) {
			err = v.Errorf("%q in %q is not a unit of memory; did you mean %s%s?", unit, v.Node.Value, number, meant)
		}
	case err != nil:
		err = v.Mismatch("an amount such as 4, 500m or 2Gi")
	}
	return amount, err
}
