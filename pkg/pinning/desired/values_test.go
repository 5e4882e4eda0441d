package desired

import (
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// A field that the fingerprint missed would have each change of its value reported as drift.
func TestFingerprintCoversEveryFieldOfValues(t *testing.T) {
	seen := map[string]*Fingerprint{"no field": Values{}.Fingerprint()}
	for field := range reflect.TypeFor[Values]().Fields() {
		withField := func() *Fingerprint {
			var values Values
			setNonZero(t, reflect.ValueOf(&values).Elem().FieldByIndex(field.Index))
			return values.Fingerprint()
		}
		if !withField().Equal(withField()) {
			t.Errorf("equal values of %s have different fingerprints", field.Name)
		}
		for other, fingerprint := range seen {
			if fingerprint.Equal(withField()) {
				t.Errorf("setting %s gives the same fingerprint as setting %s", field.Name, other)
			}
		}
		seen[field.Name] = withField()
	}
}

func setNonZero(t *testing.T, v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *mask.Set:
		*p = mask.Of(1)
	case *hugepage.Amounts:
		*p = pages(2)
	case *bool:
		*p = true
	case *int64:
		*p = 1
	default:
		if v.Kind() != reflect.Struct {
			t.Fatalf("add a case for %s", v.Type())
		}
		setNonZero(t, v.Field(0))
	}
}
