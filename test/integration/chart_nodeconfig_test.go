package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
)

// validConfigs have every field of a NodeConfig, in every spelling, and at its limits.
var validConfigs = []string{
	``,
	`reserved: null, pools: null, roles: [], wholeCores: null, farMemory: {}`,
	`wholeCores: true, l3Devices: "TRUE", strictReservation: " yEs ", reclaimed: "Off", protectMemory: no, nodeAllocatableMapping: "on"`,
	`reserved: {cpus: "0,16", memory: 2Gi}`,
	`reserved: {cpus: 0, memory: 0}`,
	`reserved: {cpus: "", memory: "2 Gi"}`,
	`reserved: {cpus: [0-3, 8, "9,10"], memory: 2147483648}`,
	`reserved: {cpus: " 09 - 010 , 4095 ", memory: "1e9"}`,
	`reserved: {cpus: [], memory: 1.1Gi}`,
	`reserved: {memoryPerNUMANode: {0: 1M, 1: 1Pi, 2: .5G, 3: +1000k, 4: null, 4095: 0.001E}}`,
	`reserved: {hugepages: {2Mi: 64Mi, "1024 Mi": 1073741824, 64Ki: 0, 32Mi: null}}`,
	`reserved: {hugepagesPerNUMANode: {0: {2048Ki: 0.5Gi}, 1: {2Mi: 1Pi}, 2: null}}`,
	`farMemory: {numaNodes: 4-5}`,
	`numaPreference: Spread, unaccountedClaims: Refuse`,
	`numaPreference: " Pack ", unaccountedClaims: Warn`,
	`numaPreference: null, unaccountedClaims: null`,
	`hugepages: [{size: 2Mi, pages: 0}, {size: "2048 Ki", pages: "512", numaNodes: 1}, {size: 1Gi, pages: 1048576}]`,
	`hugepages: [{size: 512Gi, pages: "2.0"}, {size: 2Mi, pages: "5.12e+02", numaNodes: null}]`,
	`pools: [{name: web, cpusPerNUMANode: 2, maxCPUsPerNUMANode: 2, overcommit: 1.5, numaNodes: [0, 1]}]`,
	`pools: [{name: a, cpusPerNUMANode: "9", maxCPUsPerNUMANode: "010", overcommit: "1.500"}, {name: b, cpusPerNUMANode: 1}]`,
	`pools: [{name: ` + strings.Repeat("a", v1alpha1.MaxPoolName) + `, cpusPerNUMANode: 1, maxCPUsPerNUMANode: null}]`,
	fmt.Sprintf(`pools: [{name: a, cpusPerNUMANode: "%d", overcommit: "%d"}]`, v1alpha1.MaxCPUs, v1alpha1.MaxOvercommit),
	`pools: [{name: web, cpusPerNUMANode: 1}], roles: [{name: web, numaNodes: 0}, {name: "1", numaNodes: [1]}]`,
	`nodeAgents: [{namespace: a}, {namespace: a, matchLabels: {example.com/Agent_1: 1, b: true, c: "", d: 1.5, e: x.Y}}]`,
	`nodeAgents: [` + strings.Repeat("{namespace: a},", v1alpha1.MaxEntries) + `]`,
}

// invalidConfigs maps a config to what the chart's refusal must say besides its place.
var invalidConfigs = map[string]string{
	`numaPreference: spread`:                 "numaPreference",
	`unaccountedClaims: true`:                "unaccountedClaims",
	`reservd: {}`:                            "reservd",
	`WholeCores: true`:                       "WholeCores",
	`reserved: {cpu: 0}`:                     "'cpu'",
	`farMemory: {nodes: 4}`:                  "nodes",
	`reserved: 2Gi`:                          "reserved",
	`wholeCores: 1`:                          "wholeCores",
	`l3Devices: maybe`:                       "l3Devices",
	`strictReservation: ""`:                  "strictReservation",
	`reserved: {cpus: "0;1"}`:                "cpus",
	`reserved: {cpus: "0,"}`:                 "cpus",
	`reserved: {cpus: -1}`:                   "cpus",
	`reserved: {cpus: [[0]]}`:                "cpus",
	`reserved: {cpus: 3-1}`:                  "reserved.cpus: range 3-1 runs backwards",
	`reserved: {cpus: [0, 1-4096]}`:          "reserved.cpus: 1-4096",
	`farMemory: {numaNodes: 5-4}`:            "farMemory.numaNodes",
	`reserved: {memory: 2GB}`:                "memory",
	`reserved: {memory: 2gi}`:                "memory",
	`reserved: {memory: 512m}`:               "memory",
	`reserved: {memory: 1e3Mi}`:              "memory",
	`reserved: {memory: {0: 1Gi}}`:           "memory",
	`reserved: {memory: 512}`:                "reserved.memory: 512 is",
	`reserved: {memory: 999k}`:               "reserved.memory",
	`reserved: {memory: -1Gi}`:               "reserved.memory",
	`reserved: {memory: 1025Ti}`:             "reserved.memory",
	`reserved: {hugepages: {2MB: 0}}`:        "2MB",
	`reserved: {hugepages: {3Mi: 0}}`:        "reserved.hugepages.3Mi",
	`reserved: {hugepages: {2Mi: 512}}`:      "multiple of the page size",
	`reserved: {hugepages: {2Mi: -2Mi}}`:     "reserved.hugepages.2Mi",
	`reserved: {hugepages: {2Mi: 2Pi}}`:      "reserved.hugepages.2Mi",
	`hugepages: {2Mi: 512}`:                  "hugepages",
	`hugepages: [null]`:                      "hugepages",
	`hugepages: [{size: 2Mi}]`:               "pages",
	`hugepages: [{size: 0Mi, pages: 1}]`:     "hugepages[0].size",
	`hugepages: [{size: 1024Gi, pages: 1}]`:  "hugepages[0].size",
	`hugepages: [{size: 2Mi, pages: 1Gi}]`:   "pages",
	`hugepages: [{size: 2Mi, pages: -1}]`:    "pages",
	`hugepages: [{size: 2Mi, pages: "1.5"}]`: "hugepages[0].pages",
	`roles: [{name: a}]`:                     "numaNodes",
	`roles: [{name: a, numaNodes: " "}]`:     "roles[0].numaNodes: none is listed",
	`roles: [{name: a, numaNodes: []}]`:      "roles[0].numaNodes: none is listed",
	`roles: [{name: a, numaNodes: 1-0}]`:     "roles[0].numaNodes",
	`nodeAgents: [{matchLabels: {a: b}}]`:    "namespace",

	`reserved: {memoryPerNUMANode: {node0: 1Gi}}`:                                "node0",
	`reserved: {memoryPerNUMANode: {4096: 1Gi}}`:                                 "reserved.memoryPerNUMANode",
	`reserved: {memoryPerNUMANode: {1: 1Gi, "01": 1Gi}}`:                         "listed twice",
	`reserved: {memoryPerNUMANode: {1: 2}}`:                                      "reserved.memoryPerNUMANode.1",
	`reserved: {hugepages: {2Mi: 0, 2048Ki: 0}}`:                                 "listed twice",
	`reserved: {hugepagesPerNUMANode: {0: {1Gi: 2Mi}}}`:                          "reserved.hugepagesPerNUMANode.0.1Gi",
	`reserved: {hugepagesPerNUMANode: {4096: {}}}`:                               "reserved.hugepagesPerNUMANode",
	`hugepages: [{size: 2Mi, pages: "2.000"}]`:                                   "hugepages[0].pages",
	`hugepages: [{size: 1Gi, pages: 1048577}]`:                                   "hugepages[0].pages",
	`hugepages: [{size: 2Mi, pages: 1, numaNodes: 1-0}]`:                         "hugepages[0].numaNodes",
	`pools: [{name: Web, cpusPerNUMANode: 1}]`:                                   "name",
	`pools: [{name: a, cpusPerNUMANode: 0}]`:                                     "cpusPerNUMANode",
	`pools: [{name: a, cpusPerNUMANode: "0"}]`:                                   "pools[0].cpusPerNUMANode",
	`pools: [{name: a, cpusPerNUMANode: 500m}]`:                                  "cpusPerNUMANode",
	`pools: [{name: a, cpusPerNUMANode: 1, overcommit: "0.5"}]`:                  "pools[0].overcommit",
	`pools: [{name: a, cpusPerNUMANode: 1, numaNodes: "4096"}]`:                  "pools[0].numaNodes",
	`pools: [{name: a, cpusPerNUMANode: 4, maxCPUsPerNUMANode: 2}]`:              "pools[0].maxCPUsPerNUMANode: 2 is not a whole number from 4",
	`pools: [{name: a, cpusPerNUMANode: "10", maxCPUsPerNUMANode: "9"}]`:         "pools[0].maxCPUsPerNUMANode",
	`pools: [{name: a, cpusPerNUMANode: 1}, {name: a, cpusPerNUMANode: 2}]`:      "pools[1].name: an earlier entry",
	`roles: [{name: a, numaNodes: 0}, {name: a, numaNodes: 1}]`:                  "roles[1].name: an earlier entry",
	`nodeAgents: [{namespace: a, matchLabels: {a: null}}]`:                       "matchLabels",
	`nodeAgents: [{namespace: a, matchLabels: {a: "b c"}}]`:                      "matchLabels",
	`nodeAgents: [{namespace: a, matchLabels: {a/b/c: d}}]`:                      "a/b/c",
	`nodeAgents: [{namespace: a, matchLabels: {` + longPrefix + `/b: c}}]`:       "nodeAgents[0].matchLabels",
	`pools: [{name: ` + longPoolName + `, cpusPerNUMANode: 1}]`:                  "name",
	`nodeAgents: [` + tooManyAgents + `]`:                                        "nodeAgents",
	fmt.Sprintf(`pools: [{name: a, cpusPerNUMANode: "%d"}]`, v1alpha1.MaxCPUs+1): "pools[0].cpusPerNUMANode",

	fmt.Sprintf(`pools: [{name: a, cpusPerNUMANode: 1, overcommit: "%d.5"}]`, v1alpha1.MaxOvercommit): "pools[0].overcommit",
}

var (
	longPrefix    = strings.Repeat("a", 254)
	longPoolName  = strings.Repeat("a", v1alpha1.MaxPoolName+1)
	tooManyAgents = strings.Repeat("{namespace: a},", v1alpha1.MaxEntries+1)
)

func decodeFields(fields string) (v1alpha1.NodeConfig, error) {
	return config.DecodeNode([]byte("{apiVersion: dra.numa/v1alpha1, kind: NodeConfig, " + fields + "}"))
}

// groupValues returns Helm's flag for values with a node group for each config. One run of Helm then checks them all.
func groupValues(t *testing.T, configs []string) string {
	t.Helper()
	var values strings.Builder
	values.WriteString("nodeGroups:\n")
	for i, fields := range configs {
		fmt.Fprintf(&values, "- {name: g%d, nodeSelector: {a: b}, nodeConfig: {%s}}\n", i, fields)
	}
	path := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(path, []byte(values.String()), 0o600))
	return "--values=" + path
}

func TestChartPassesOnEveryConfigThatTheDaemonAccepts(t *testing.T) {
	t.Parallel()
	rendered := renderConfigMap(t, groupValues(t, validConfigs), "--set=nodeConfig.apiVersion=dra.numa/v1alpha1,nodeConfig.kind=NodeConfig")
	for i, fields := range validConfigs {
		want, err := decodeFields(fields)
		must(t, err)
		want.ProtectMemory = want.ProtectMemory || !strings.Contains(fields, "protectMemory")
		got, err := config.DecodeNode([]byte(rendered[fmt.Sprintf("group-g%d.yaml", i)]))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("{%s}: error %v; config (-written +rendered):\n%s", fields, err, diff)
		}
	}
}

func TestChartRefusesEveryConfigThatTheDaemonRefuses(t *testing.T) {
	t.Parallel()
	for fields := range invalidConfigs {
		if _, err := decodeFields(fields); err == nil {
			t.Errorf("the daemon accepts {%s}", fields)
		}
	}
	// Helm reports all that the schema refuses. Only without those does it run the templates, which report the rest.
	pending := maps.Clone(invalidConfigs)
	for _, place := range []string{"'/nodeGroups/%d/nodeConfig", "nodeGroups[%d].nodeConfig."} {
		configs := slices.Sorted(maps.Keys(pending))
		_, err := render(t, groupValues(t, configs))
		for i, fields := range configs {
			for line := range strings.Lines(fmt.Sprint(err)) {
				if strings.Contains(line, fmt.Sprintf(place, i)) && strings.Contains(line, invalidConfigs[fields]) {
					delete(pending, fields)
				}
			}
		}
	}
	for fields, want := range pending {
		t.Errorf("the chart does not refuse {%s} with %q", fields, want)
	}
}
