package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	header = "apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\n"
	sample = header + "reserved:\n  cpus: \"0,10\"\n  memory: 2Gi\n  memoryPerNUMANode:\n    1: 512Mi\n"
	// complete has every field.
	complete = sample + `  hugepages:
    2Mi: 64Mi
  hugepagesPerNUMANode:
    0:
      1Gi: 1Gi
strictReservation: true
wholeCores: true
l3Devices: true
nodeAllocatableMapping: true
farMemory:
  numaNodes: "4-5"
hugepages:
- size: 2Mi
  pages: 512
  numaNodes: "0"
- size: 1Gi
  pages: 0
pools:
- {name: web, cpusPerNUMANode: 2, maxCPUsPerNUMANode: 6, overcommit: 1.5, numaNodes: "0"}
reclaimed: true
roles:
- {name: storage, numaNodes: "4-5"}
protectMemory: true
nodeAgents:
- {namespace: monitoring, matchLabels: {example.com/agent: 1}}
`
)

func load(t *testing.T, text string) (v1alpha1.NodeConfig, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadNode(path)
}

func TestFormMakesNoDifference(t *testing.T) {
	want := v1alpha1.DefaultNodeConfig()
	want.Reserved = v1alpha1.Reserved{
		CPUs:              "0,10",
		Memory:            new(resource.MustParse("2Gi")),
		MemoryPerNUMANode: map[int]resource.Quantity{1: resource.MustParse("512Mi")},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":             sample,
		"CRLF":              strings.ReplaceAll(sample, "\n", "\r\n"),
		"byte order mark":   "\ufeff" + sample,
		"UTF-16":            utf16,
		"empty documents":   "---\n# none\n---\n" + sample + "---\n",
		"spaces in a list":  strings.Replace(sample, `"0,10"`, "10 , 0", 1),
		"a YAML list":       strings.Replace(sample, `"0,10"`, `["0", 010]`, 1),
		"bytes":             strings.Replace(sample, "2Gi", "2147483648", 1),
		"quoted bytes":      strings.Replace(sample, "2Gi", `"2147483648"`, 1),
		"a space in amount": strings.Replace(sample, "2Gi", "2 Gi", 1),
		"JSON with tabs":    "\t{\"apiVersion\":\"dra.numa/v1alpha1\",\n\t" + `"kind":"NodeConfig","reserved":{"cpus":"0,10","memory":"2Gi","memoryPerNUMANode":{"1":"512Mi"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := load(t, text); err != nil || !cmp.Equal(want, got) {
				t.Errorf("error %v; config (-want +got):\n%s", err, cmp.Diff(want, got))
			}
		})
	}
}

func TestEveryFieldIsDecoded(t *testing.T) {
	q := resource.MustParse
	want := v1alpha1.NodeConfig{
		TypeMeta: v1alpha1.DefaultNodeConfig().TypeMeta,
		Reserved: v1alpha1.Reserved{
			CPUs: "0,10", Memory: new(q("2Gi")), MemoryPerNUMANode: map[int]resource.Quantity{1: q("512Mi")},
			Hugepages:            v1alpha1.HugepageAmounts{"2Mi": q("64Mi")},
			HugepagesPerNUMANode: map[int]v1alpha1.HugepageAmounts{0: {"1Gi": q("1Gi")}},
		},
		StrictReservation: true, WholeCores: true, L3Devices: true, NodeAllocatableMapping: true,
		FarMemory: v1alpha1.FarMemory{NUMANodes: "4-5"},
		Hugepages: []v1alpha1.HugepagePool{{Size: "2Mi", Pages: 512, NUMANodes: "0"}, {Size: "1Gi"}},
		Pools:     []v1alpha1.CPUPool{{Name: "web", CPUsPerNUMANode: 2, MaxCPUsPerNUMANode: 6, Overcommit: 1.5, NUMANodes: "0"}},
		Roles:     []v1alpha1.Role{{Name: "storage", NUMANodes: "4-5"}}, Reclaimed: true, ProtectMemory: true,
		NodeAgents: []v1alpha1.NodeAgent{{Namespace: "monitoring", MatchLabels: map[string]string{"example.com/agent": "1"}}},
	}
	for name, respell := range map[string]*strings.Replacer{
		"plain":            strings.NewReplacer(),
		"quoted":           strings.NewReplacer("true", `"true"`, "pages: 512", `pages: "512"`, "1.5", `"1.500"`),
		"YAML 1.1":         strings.NewReplacer("true", "Yes"),
		"a float":          strings.NewReplacer("pages: 512", "pages: 5.12e+02"),
		"other page sizes": strings.NewReplacer(" 2Mi", " 2048 Ki"),
		"bare ids":         strings.NewReplacer(`"0"`, "0", `"4-5"`, "[5, 4]"),
	} {
		if got, err := DecodeNode([]byte(respell.Replace(complete))); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: error %v; config (-want +got):\n%s", name, err, cmp.Diff(want, got))
		}
	}
}

func TestNothingMeansTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# comment\n", "---\n", "{}", header, header + "reserved:\n"} {
		if got, err := load(t, text); err != nil || !cmp.Equal(got, v1alpha1.DefaultNodeConfig()) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestABareZeroIsCPUZero(t *testing.T) {
	if got, err := load(t, header+"reserved: {cpus: 0}"); err != nil || got.Reserved.CPUs != "0" {
		t.Errorf("got %q, %v", got.Reserved.CPUs, err)
	}
}

func TestErrorsNameTheFieldAndTheFix(t *testing.T) {
	reserved := func(entry string) string { return header + "reserved:\n  " + entry + "\n" }
	pool := func(field string) string { return header + "pools: [{name: web, cpusPerNUMANode: 2, " + field + "}]" }
	tests := []struct{ name, text, want string }{
		{"a typo", reserved("cpu: 0"), `line 4: reserved: unknown field "cpu"; did you mean "cpus"?`},
		{"wrong case", header + "Reserved: {}", `did you mean "reserved"?`},
		{"a field of another level", header + "cpus: 0", "the fields here are apiVersion, farMemory, hugepages, kind"},
		{"a switch that is neither on nor off", header + "wholeCores: 2", `wholeCores: found "2"; write true or false`},
		{"an empty switch", header + `wholeCores: ""`, "write true or false"},
		{"pools as a mapping", header + "hugepages: {2Mi: 512}", "hugepages: found a mapping; write a list"},
		{"a pool without pages", header + "hugepages: [{size: 2Mi}]", "hugepages[0]: size or pages is missing"},
		{"an empty pool entry", header + "hugepages: [null]", "hugepages[0]: found"},
		{"pages as an amount", header + "hugepages: [{size: 2Mi, pages: 1Gi}]", `hugepages[0].pages: "1Gi" is not a count`},
		{"part of a page", header + "hugepages: [{size: 2Mi, pages: 1.5}]", "not a count"},
		{"a count that depends on the locale", header + "hugepages: [{size: 2Mi, pages: 2.000}]", "not a count"},
		{"pages as bytes", header + "hugepages: [{size: 1Gi, pages: 1073741824}]", "not of bytes"},
		{"a page size in MB", header + "hugepages: [{size: 2MB, pages: 1}]", `hugepages[0].size: "2MB" is not a page size`},
		{"a reservation as a count", reserved("hugepages: {2Mi: 512}"), "reserved.hugepages.2Mi: 512 is not a multiple of the page size"},
		{"a page size twice", reserved("hugepages: {2Mi: 2Mi, 2048Ki: 2Mi}"), "page size 2Mi is listed twice"},
		{"far memory by name", header + "farMemory: {numaNodes: cxl}", `farMemory.numaNodes: "cxl" is not an id`},
		{"a pool without a floor", header + "pools: [{name: web}]", "pools[0]: name or cpusPerNUMANode is missing"},
		{"a floor in millicores", header + "pools: [{name: web, cpusPerNUMANode: 500m}]", `"500m" is not a number of CPUs`},
		{"a maximum of 0", pool("maxCPUsPerNUMANode: 0"), "is not a number of CPUs"},
		{"a maximum below the floor", pool("maxCPUsPerNUMANode: 1"), "write 2 for a pool that never grows"},
		{"undercommit", pool("overcommit: 0.5"), "pools[0].overcommit: 0.5 is not between 1 and 100"},
		{"overcommit that is no number", pool("overcommit: NaN"), "is not a ratio"},
		{"a pool twice", header + "pools: [&a {name: web, cpusPerNUMANode: 1}, *a]", "pools[1].name: an earlier pool"},
		{"a name too long for a device", header + "pools: [{cpusPerNUMANode: 1, name: " + strings.Repeat("a", 49) + "}]", "write up to 48"},
		{"too many rules", header + "nodeAgents: [" + strings.Repeat("{namespace: a},", 33) + "]", "keep 32 at most"},
		{"a role of no NUMA node", header + `roles: [{name: a, numaNodes: ""}]`, "roles[0].numaNodes: none is listed"},
		{"a role that is no name", header + `roles: [{name: a.b, numaNodes: 0}]`, `roles[0].name: "a.b" is not a name`},
		{"agents by label alone", header + "nodeAgents: [{matchLabels: {a: b}}]", "namespace is missing"},
		{"a label without a value", header + "nodeAgents: [{namespace: a, matchLabels: {app: }}]", "matchLabels.app: the label has no value"},
		{"a selector for a label", header + "nodeAgents: [{namespace: a, matchLabels: {app=x: y}}]", "not the key of a label"},
		{"a pattern for a value", header + `nodeAgents: [{namespace: a, matchLabels: {app: "*"}}]`, "not the value of a label"},
		{"a repeated field", reserved("cpus: 0\n  cpus: 1"), "already set on line 4"},
		{"GB", reserved("memory: 2GB"), `reserved.memory: "GB" in "2GB" is not a unit of memory; did you mean 2Gi?`},
		{"millibytes", reserved("memory: 512m"), "did you mean 512Mi?"},
		{"no unit", reserved("memory: 2048"), "less than a megabyte"},
		{"a negative amount", reserved("memory: -1Gi"), "is negative"},
		{"a huge amount", reserved("memory: 1e99"), "more than 1Pi"},
		{"a huge exponent", reserved("memory: 1e999999999"), "not an amount of memory"},
		{"amounts per node in the wrong field", reserved("memory: {0: 1Gi}"), "memoryPerNUMANode"},
		{"a node by name", reserved("memoryPerNUMANode: {numa0: 1Gi}"), "not the id of a NUMA node"},
		{"millicores", reserved("cpus: 500m"), `reserved.cpus: "500m" is not an id`},
		{"another kind", "kind: Pod\nspec: {}", `kind: found "Pod"; write NodeConfig`},
		{"another version", "apiVersion: v1\nkind: NodeConfig", "write dra.numa/v1alpha1"},
		{"no header", "reserved: {}", "apiVersion or kind is missing"},
		{"two documents", sample + "---\n" + sample, "a second document"},
		{"a cycle", header + "reserved: &a {cpus: *a}", "limit of 100 levels"},
		{"thousandths of a byte", header + "reserved: {memory: 1500000000m}", "is not an amount of memory"},
		{"a quoted null for a boolean", header + `wholeCores: "null"`, "write true or false"},
		{"one letter for a boolean", header + "reclaimed: y", "write true or false"},
		{"a mapping that merges itself", header + "reserved: &a {<<: *a}", "limit of 100 levels"},
		{"tabs", header + "reserved:\n\tcpus: 0", "indent with spaces"},
		{"a no-break space", strings.Replace(sample, ": ", ":\u00a0", 1), "no-break spaces"},
		{"a code fence", "```yaml\n" + sample + "```", "remove the lines"},
		{"deep nesting", strings.Repeat("[", 20000), "not valid YAML"},
		{"too large", strings.Repeat("#", MaxSize+1), "limit of 256 KiB"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := load(t, tt.text); err == nil || !strings.Contains(err.Error(), tt.want) || !strings.Contains(err.Error(), "config.yaml") {
				t.Errorf("error = %v, want the file's name and %q", err, tt.want)
			}
		})
	}
}

// FuzzNodeConfig checks that whatever is accepted means the same once saved.
func FuzzNodeConfig(f *testing.F) {
	f.Add([]byte(complete))
	f.Add([]byte(header + "reserved: {cpus: [&a 1, *a, 2-3], memory: 1.1Gi}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cfg, err := DecodeNode(data)
		if err != nil {
			return
		}
		saved, err := json.Marshal(cfg)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := DecodeNode(saved); err != nil || !equality.Semantic.DeepEqual(cfg, again) {
			t.Errorf("%s came back as %+v, %v", saved, again, err)
		}
	})
}
