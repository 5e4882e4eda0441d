package convert

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestWarningsOfWhatWillNotWork(t *testing.T) {
	with := func(limits string) string {
		return "containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi, " + limits + "}}}]"
	}
	requiring := func(terms ...string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" +
			strings.Join(terms, "]}, {matchExpressions: [") + "]}]}}}, " + with("")
	}
	const static = "{key: example.com/cpu-manager-policy, operator: In, values: [static]}"
	for name, test := range map[string]struct {
		spec        string
		annotations []string
		// want is part of the one warning, or "" for none.
		want string
	}{
		"a device plugin's resource":     {spec: with("example.com/gpu: 1"), want: `"example.com/gpu" may be on another NUMA node`},
		"one that is aligned":            {spec: with("example.com/gpu: 1"), annotations: []string{v1alpha1.AnnotationAlignWith, "example.com/gpu"}},
		"none of it":                     {spec: with("example.com/gpu: 0, ephemeral-storage: 1Gi")},
		"one of Kubernetes' own":         {spec: with("deviceclass.resource.kubernetes.io/gpu: 1")},
		"hugepages in a user namespace":  {spec: "hostUsers: false, " + with("hugepages-1Gi: 1Gi"), want: "user namespace"},
		"a user namespace alone":         {spec: "hostUsers: false, " + with("")},
		"hugepages alone":                {spec: with("hugepages-1Gi: 1Gi")},
		"a selector for the policy":      {spec: "nodeSelector: {example.com/cpuManager: static}, " + with(""), want: "static CPU policy"},
		"a selector against it":          {spec: `nodeSelector: {cpumanager: "false"}, ` + with("")},
		"an affinity for the policy":     {spec: requiring(static), want: "example.com/cpu-manager-policy"},
		"an affinity that allows others": {spec: requiring(static, "{key: zone, operator: Exists}")},
	} {
		warnings := mustConvert(t, podOf(t, test.spec, test.annotations...), Options{}).Warnings
		if got := strings.Join(warnings, "\n"); len(warnings) != min(len(test.want), 1) || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, warnings, test.want)
		}
	}
}
