package simulate

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func configured(parameters string) string {
	return pair("cpu: 1", "cpu: 1", "config: [{opaque: {driver: dra.numa, parameters: {apiVersion: dra.numa/v1alpha1, kind: ClaimConfig, "+parameters+"}}}]")
}

func TestBadInputIsRefused(t *testing.T) {
	edited := func(from, to string) string { return strings.Replace(asking("cpu: 1"), from, to, 1) }
	for name, test := range map[string]struct{ text, want string }{
		"a negative amount":    {asking("cpu: -1"), "capacity.requests.cpu: Invalid value: \"-1\": must not be negative"},
		"an absurd amount":     {asking("memory: 7Ei"), "limit of 4Pi"},
		"a negative count":     {ofClass("dra.numa", "", "count: -1"), "must be greater than zero"},
		"a count with All":     {ofClass("dra.numa", "", "count: 1, allocationMode: All"), "must be left out"},
		"an unknown mode":      {ofClass("dra.numa", "", "allocationMode: all"), `supported values: "ExactCount", "All"`},
		"no class":             {ofClass(`""`, "", ""), "deviceClassName: Required"},
		"bad CEL":              {selecting("device.driver =="), "Syntax error"},
		"CEL that is no test":  {selecting("device.driver"), "must evaluate to bool"},
		"bad CEL in a class":   {classOf("c", "1 +"), "Syntax error"},
		"neither form":         {claimOf("requests: [{name: r}]"), "either exactly or firstAvailable"},
		"a repeated request":   {strings.Replace(pair("", "", ""), "name: b", "name: a", 1), "Duplicate"},
		"an unknown request":   {pair("", "", "constraints: [{requests: [z], matchAttribute: a/b}]"), `"z": supported values: "a", "b"`},
		"a bare attribute":     {pair("", "", "constraints: [{matchAttribute: numaNode}]"), "with its domain"},
		"a config's field":     {configured("thread: Pack"), `parameters: Invalid value: unknown field "thread"; did you mean "threads"?`},
		"a config's value":     {configured("threads: Scatter"), "Scatter"},
		"a claim's own tuning": {configured("tuning: {interrupts: Move}"), "tuning: only a DeviceClass may set"},
		"a misspelt kind":      {edited("ResourceClaim", "ResourceClaims"), "did you mean ResourceClaim?"},
		"an older version":     {edited("/v1", "/v1beta1"), "write resource.k8s.io/v1"},
		"no name":              {edited("name: c", ""), "metadata.name: Required"},
		"a name with capitals": {edited("name: c", "name: C"), "metadata.name: Invalid"},
		"a claim as template":  {edited("ResourceClaim", "ResourceClaimTemplate"), `unknown field "devices"; the fields here are metadata, spec`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := inputOf(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}

// FuzzSimulate checks that every claim that is accepted is placed or explained.
func FuzzSimulate(f *testing.F) {
	f.Add(asking("cpu: 4, memory: 1Gi, hugepages2Mi: 3Mi") + ofClass("dra.numa", "cpu: 500m", "count: 2"))
	f.Add(configured("threads: Spread"))
	f.Add(pair("cpu: 5", "cpu: 5", "constraints: [{distinctAttribute: dra.numa/socket}]"))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := inputOf(text); err != nil {
			return
		}
		for _, outcome := range run(t, v1alpha1.NodeConfig{}, text).Claims {
			if outcome.Fits != (outcome.Reason == "") || outcome.Reason == outOfTime {
				t.Errorf("got %+v", outcome)
			}
		}
	})
}
