package manifest

import (
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dranuma/dranuma/pkg/config/decode"
)

var (
	strict  = decode.Decoder{Rule: checkNumber}
	lenient = decode.Decoder{Rule: checkNumber, SkipUnknown: true}

	octalPattern = regexp.MustCompile(`^[-+]?0\d+$`)
)

// checkNumber is the [decode.Rule] for manifests. It refuses numbers that Kubernetes would accept but misread, such as
// 010, which is octal, or "memory: 512m", which is less than a byte.
func checkNumber(v decode.Value, t reflect.Type) (any, error) {
	isQuantity := t == decode.QuantityType
	isQuoted := v.Node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	isNumber := isQuantity || reflect.Zero(t).CanInt()
	if isNumber && !isQuoted && octalPattern.MatchString(v.Node.Value) {
		return nil, v.Errorf("kubectl may read %.40s as an octal number; remove the leading zero", v.Node.Value)
	}
	if isQuantity {
		return nil, checkQuantity(v)
	}
	return nil, nil
}

// checkQuantity checks that a quantity's unit suits its resource; "cpu: 2Gi" fails, for example. It also changes "2 Gi"
// to "2Gi" in the parsed YAML: that YAML may be written out again, and the API server would refuse the space.
func checkQuantity(v decode.Value) error {
	if v.IsNull() {
		return v.Errorf("the amount is missing; write one or remove the line")
	}
	measure := decode.Anything
	switch name := v.Path[strings.LastIndexAny(v.Path, "./")+1:]; {
	case name == "cpu":
		measure = decode.CPUs
	case name == "memory", strings.HasPrefix(name, "hugepages"):
		measure = decode.Bytes
	}
	amount, err := v.Quantity(measure)
	if err != nil {
		return err
	}
	// Refuse an amount below 64Ki that has no unit, such as "memory: 512". The driver grants at least 1Mi or one hugepage,
	// so nobody would ask for so few bytes, and the unit must have been forgotten.
	_, hasNoUnit := v.Float()
	if measure == decode.Bytes && hasNoUnit && amount.Sign() > 0 && amount.CmpInt64(1<<16) < 0 {
		return v.Errorf("%s would be that many bytes; give it a unit, as in %[1]sMi", v.Amount())
	}
	respelt := strings.Replace(v.Node.Value, strings.TrimSpace(v.Node.Value), v.Amount(), 1)
	if respelt != v.Node.Value && v.Node.Anchor != "" {
		return v.Mismatch(v.Amount() + ", without the space") // Editing the text would change its YAML aliases too.
	}
	v.Node.Value = respelt
	return nil
}
