package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

type configs = []resourceapi.DeviceAllocationConfiguration

const (
	fromClass = resourceapi.AllocationConfigSourceClass
	fromClaim = resourceapi.AllocationConfigSourceClaim
)

func mounts(source resourceapi.AllocationConfigSource, entries string, requests ...string) resourceapi.DeviceAllocationConfiguration {
	return opaque(source, `"hugepagesMounts":{`+entries+`}`, requests...)
}

func opaque(source resourceapi.AllocationConfigSource, fields string, requests ...string) resourceapi.DeviceAllocationConfiguration {
	raw := `{"apiVersion":"dra.numa/v1alpha1","kind":"ClaimConfig",` + fields + `}`
	return resourceapi.DeviceAllocationConfiguration{
		Source:   source,
		Requests: requests,
		Opaque:   &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{Raw: []byte(raw)}},
	}
}

func TestConfigAppliesToTheRightResults(t *testing.T) {
	foreign := mounts(fromClaim, "garbage")
	foreign.Opaque.Driver = "gpu.example.com"
	const a = `"2Mi":"/a"`
	type paths = map[string]string
	tests := []struct {
		name    string
		configs configs
		want    paths
	}{
		{"none", nil, nil},
		{"naming no request", configs{mounts(fromClaim, a)}, paths{"2Mi": "/a"}},
		{"naming the parent request", configs{mounts(fromClaim, a, "main")}, paths{"2Mi": "/a"}},
		{"naming the subrequest", configs{mounts(fromClaim, a, "other", "main/one")}, paths{"2Mi": "/a"}},
		{"naming another subrequest", configs{mounts(fromClaim, a, "main/two")}, nil},
		{"naming another request", configs{mounts(fromClaim, a, "mai")}, nil},
		{"of another driver", configs{foreign}, nil},
		{"of the claim over the class's", configs{mounts(fromClaim, a), mounts(fromClass, `"2048Ki":"/b","1Gi":"/c"`)}, paths{"2Mi": "/a", "1Gi": "/c"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := ForResult(tt.configs, resourceapi.DeviceRequestAllocationResult{Request: "main/one"})
			if err != nil || !maps.Equal(got.HugepagesMounts, tt.want) {
				t.Errorf("got %v, %v; want %v", got.HugepagesMounts, err, tt.want)
			}
		})
	}
}

func TestPreferencesMergeFieldByField(t *testing.T) {
	class := opaque(fromClass, `"threads":"Spread","memoryPolicy":"Interleave"`)
	tests := []struct {
		name          string
		configs       configs
		want, wantErr string
	}{
		{name: "the defaults", want: "Pack Local"},
		{name: "the class alone", configs: configs{class}, want: "Spread Interleave"},
		{name: "the claim overrides one field", configs: configs{opaque(fromClaim, `"threads":"Pack"`), class}, want: "Pack Interleave"},
		{name: "null overrides nothing", configs: configs{class, opaque(fromClaim, `"threads":null`)}, want: "Spread Interleave"},
		{name: "wrong case", configs: configs{class, opaque(fromClaim, `"threads":"spread"`)}, want: "Pack Local", wantErr: `threads: found "spread"; write Pack or Spread`},
		{name: "an unknown policy", configs: configs{opaque(fromClaim, `"memoryPolicy":"Bind"`)}, want: "Pack Local", wantErr: "write Local or Interleave"},
		{name: "an unknown word for the CPU limit", configs: configs{opaque(fromClaim, `"cpuLimit":"keep"`)}, want: "Pack Local", wantErr: "write Lift or Keep"},
		{name: "sharing of hugepages", configs: configs{class, opaque(fromClaim, `"hugepagesSharing":"Pod"`)}, want: "Spread Interleave"},
		{name: "an unknown word for sharing", configs: configs{opaque(fromClaim, `"hugepagesSharing":"Node"`)}, want: "Pack Local", wantErr: "write Container or Pod"},
		{name: "limits of containers", configs: configs{class, opaque(fromClaim, `"containerLimits":{"app":{"cpu":0.5,"memory":"1Gi"}}`)}, want: "Spread Interleave"},
		{name: "a limit of no CPU", configs: configs{opaque(fromClaim, `"containerLimits":{"app":{"cpu":0}}`)}, want: "Pack Local", wantErr: "containerLimits.app.cpu: 0 is not between"},
		{name: "a limit without a unit", configs: configs{opaque(fromClaim, `"containerLimits":{"app":{"memory":512}}`)}, want: "Pack Local", wantErr: "such as 512Mi"},
		{name: "a group that is no name", configs: configs{opaque(fromClaim, `"group":"a b"`)}, want: "Pack Local", wantErr: `group: "a b" is not a name`},
		{name: "one group for a list", configs: configs{opaque(fromClaim, `"awayFrom":"db"`)}, want: "Pack Local", wantErr: "write a list"},
		{name: "too many groups", configs: configs{opaque(fromClaim, `"awayFrom":[`+strings.Repeat(`"a",`, 32)+`"a"]`)}, want: "Pack Local", wantErr: "keep 32 at most"},
		{name: "a limit for no container", configs: configs{opaque(fromClaim, `"containerLimits":{"App":{}}`)}, want: "Pack Local", wantErr: `"App" is not a name`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			cfg, err := ForResult(tt.configs, resourceapi.DeviceRequestAllocationResult{Request: "main"})
			got := string(cfg.Threads) + " " + string(cfg.MemoryPolicy)
			if got != tt.want || (err == nil) != (tt.wantErr == "") || (err != nil && !strings.Contains(err.Error(), tt.wantErr)) {
				t.Errorf("got %s, %v; want %s, %q", got, err, tt.want, tt.wantErr)
			}
		})
	}
}

func TestALaterConfigReplacesLimitsAndLists(t *testing.T) {
	class := opaque(fromClass, `"containerLimits":{"a":{"cpu":1}},"awayFrom":["x","y"]`)
	for fields, want := range map[string]string{
		`"containerLimits":{"b":{"cpu":1}},"awayFrom":["z"]`: "[b] [z]",
		`"containerLimits":{},"awayFrom":[]`:                 "[] []",
		`"containerLimits":null,"awayFrom":null`:             "[a] [x y]",
	} {
		cfg, err := ForResult(configs{class, opaque(fromClaim, fields)}, resourceapi.DeviceRequestAllocationResult{Request: "main"})
		if got := fmt.Sprint(slices.Sorted(maps.Keys(cfg.ContainerLimits)), cfg.AwayFrom); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", fields, got, err, want)
		}
	}
}

func TestABadClaimConfigGivesTheDefaults(t *testing.T) {
	for entries, want := range map[string]string{
		`"2MB":"/a"`:                         "not a page size",
		`"2Mi":"dev"`:                        "not an absolute path",
		`"2Mi":"/"`:                          "below the root",
		`"2Mi":"/a/../b/"`:                   `write "/b"`,
		`"2Mi":"/a\nb"`:                      "control characters",
		`"2Mi":"/a","1Gi":"/a/b"`:            "overlaps",
		`"2Mi":"/a","2048Ki":"/b"`:           "listed twice",
		`"2Mi":"/run/dranuma/hugepages-1Gi"`: "default paths",
	} {
		got, err := ForResult(configs{mounts(fromClaim, entries)}, resourceapi.DeviceRequestAllocationResult{Request: "main"})
		if err == nil || !strings.Contains(err.Error(), want) || got.HugepagesMount("2Mi") != "/run/dranuma/hugepages-2Mi" {
			t.Errorf("%s: got %v, %v; want the defaults and %q", entries, got.HugepagesMounts, err, want)
		}
	}
}

// FuzzClaimConfig checks that no input leads to a config that is not valid.
func FuzzClaimConfig(f *testing.F) {
	f.Add(`"threads":"Spread","memoryPolicy":"Interleave","hugepagesMounts":{"2Mi":"/dev/hugepages","1Gi":"/big"}`)
	f.Fuzz(func(t *testing.T, fields string) {
		got, err := ForResult(configs{opaque(fromClaim, fields)}, resourceapi.DeviceRequestAllocationResult{Request: "main"})
		if got.Validate() != nil || (err != nil && got.HugepagesMounts != nil) {
			t.Errorf("got %v, %v", got.HugepagesMounts, err)
		}
	})
}

func TestContainerLimitRefusesThousandsOfCPUs(t *testing.T) {
	_, err := DecodeAnnotation("containerLimits: {app: {cpu: 1k}}")
	if err == nil || !strings.Contains(err.Error(), "is not an amount of CPU") {
		t.Errorf("got %v", err)
	}
}
