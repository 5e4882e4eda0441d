package schema

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestChartsSchemaIsUpToDate(t *testing.T) {
	file, err := os.ReadFile("../helm/dranuma/values.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	want, err := Update(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(file), string(want)); diff != "" {
		t.Errorf("values.schema.json is stale; run go generate ./deployments/schema (-file +generated):\n%s", diff)
	}
}

func TestFieldOfUnknownFormatIsNotGuessed(t *testing.T) {
	type config struct {
		Mode string `json:"mode"`
	}
	if _, err := ofStruct(reflect.TypeFor[config]()); err == nil || !strings.Contains(err.Error(), "field mode") {
		t.Errorf("got %v, want an error that names the field", err)
	}
}
