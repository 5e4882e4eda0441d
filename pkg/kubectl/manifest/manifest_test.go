package manifest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"
)

const sample = `apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: a, creationTimestamp: "2026-01-02T03:04:05Z"}
spec:
  devices:
    requests:
    - name: main
      exactly:
        deviceClassName: dra.numa
        count: 2
        adminAccess: false
        capacity:
          requests: {cpu: 4, memory: 1Gi}
    config:
    - opaque: {driver: dra.numa, parameters: {a: [1, b, true]}}
`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }

func readClaims(text string) ([]resourceapi.ResourceClaim, error) {
	objects, err := Read("file", strings.NewReader(text))
	claims := make([]resourceapi.ResourceClaim, len(objects))
	for i := 0; i < len(objects) && err == nil; i++ {
		err = objects[i].Decode(&claims[i])
	}
	return claims, err
}

func TestFormMakesNoDifference(t *testing.T) {
	var want resourceapi.ResourceClaim
	if err := yaml.UnmarshalStrict([]byte(sample), &want); err != nil {
		t.Fatal(err)
	}
	data, _ := yaml.YAMLToJSON([]byte(sample))
	asJSON := string(data)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, test := range map[string]struct {
		text  string
		count int
	}{
		"plain":                      {sample, 1},
		"CRLF":                       {edited("\n", "\r\n"), 1},
		"a BOM":                      {"\ufeff" + sample, 1},
		"UTF-16":                     {utf16, 1},
		"comments, empty documents":  {"# a\n---\n---\n" + sample + "---\n# b\n---\n" + sample + "...\n", 2},
		"quoted scalars":             {edited("count: 2", `count: "2"`, "cpu: 4", "cpu: '4'", "false", `"false"`), 1},
		"merged and overridden keys": {edited("{cpu: 4, memory: 1Gi}", "{<<: [{cpu: 1}, {memory: 1Gi}], cpu: 4}"), 1},
		"a space before a unit":      {edited("1Gi", "1 Gi"), 1},
		"an alias":                   {edited("Name: dra.numa", "Name: &d dra.numa", "driver: dra.numa", "driver: *d"), 1},
		"JSON with tabs":             {strings.ReplaceAll(asJSON, `,"`, ",\n\t\""), 1},
		"JSON with escaped slashes":  {strings.ReplaceAll(asJSON, "/", `\/`), 1},
		"a stream of JSON":           {asJSON + asJSON + "\n" + asJSON, 3},
		"a JSON array":               {"[" + asJSON + "," + asJSON + "]", 2},
		"a List":                     {"apiVersion: v1\nkind: List\nitems: [" + asJSON + "," + asJSON + "]", 2},
		"an empty List":              {"apiVersion: v1\nkind: List\nitems:\n", 0},
		"nothing":                    {"", 0},
	} {
		t.Run(name, func(t *testing.T) {
			claims, err := readClaims(test.text)
			if err != nil || len(claims) != test.count {
				t.Fatalf("got %d claims and error %v, want %d", len(claims), err, test.count)
			}
			for _, got := range claims {
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	multiplying := "a0: &a0 [x, x, x, x]\n"
	for i := range 20 {
		multiplying += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for name, test := range map[string]struct{ text, want string }{
		"unknown field":         {edited("count", "cuont"), `file: line 10: spec.devices.requests[0].exactly: unknown field "cuont"; did you mean "count"?`},
		"repeated field":        {edited("memory: 1Gi", "cpu: 2"), `"cpu" is already set on line 13`},
		"missing separator":     {sample + sample, "put a line with --- between"},
		"GB":                    {edited("1Gi", "1GB"), "did you mean 1Gi?"},
		"thousandths of a byte": {edited("1Gi", "512m"), "did you mean 512Mi?"},
		"a space before GB":     {edited("1Gi", "1 GB"), "did you mean 1Gi?"},
		"bytes of CPUs":         {edited("cpu: 4", "cpu: 4Gi"), "not a unit of CPUs"},
		"a huge exponent":       {edited("cpu: 4", "cpu: 1e999999999"), "write an amount"},
		"a missing amount":      {edited("cpu: 4", "cpu: "), "the amount is missing"},
		"a leading zero":        {edited("cpu: 4", "cpu: 010"), "octal"},
		"a fraction as a count": {edited("count: 2", "count: 1.5"), "write a whole number"},
		"a mapping for a list":  {edited("- opaque", "  opaque"), "found a mapping; write a list"},
		"no kind":               {edited("kind: ResourceClaim\n", ""), "apiVersion or kind is missing"},
		"a misspelt List":       {"apiVersion: v1\nkind: List\nitem: []", `did you mean "items"?`},
		"prose":                 {"hello", `found "hello"`},
		"too large":             {strings.Repeat("#", maxSize+1), "limit of 64 MiB"},
		"too deep":              {strings.Repeat("[", 200) + strings.Repeat("]", 200), "limit of 100 levels"},
		"a cycle":               {"a: &a [*a]", "limit of 100 levels"},
		"aliases that multiply": {multiplying, "limit of 1000000 values"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := readClaims(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}

// FuzzRead checks that whatever is accepted means the same with CRLF and a BOM.
func FuzzRead(f *testing.F) {
	asJSON, _ := yaml.YAMLToJSON([]byte(sample))
	f.Add([]byte(sample))
	f.Add(asJSON)
	f.Add([]byte("apiVersion: v1\nkind: List\nitems: [&a {kind: b, <<: {apiVersion: c}}, *a]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		want, err := readClaims(string(data))
		if err != nil || bytes.ContainsFunc(data, func(r rune) bool { return r == '\r' || r > '~' }) {
			return
		}
		got, err := readClaims("\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n"))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("as Windows saves it: error %v, difference %s", err, diff)
		}
	})
}

func TestAnchoredAmountIsNotRespeltUnderItsAliases(t *testing.T) {
	if _, err := readClaims(edited("1Gi", "&m 1 Gi")); err == nil || !strings.Contains(err.Error(), "write 1Gi, without the space") {
		t.Errorf("got %v", err)
	}
}
