package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const (
	guaranteed = "containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]"
	burstable  = "containers: [{name: app, resources: {requests: {cpu: 100m}}}]"
	twoApps    = "containers: [{name: a, resources: {limits: {cpu: 2, memory: 1Gi}}}, {name: b, resources: {limits: {cpu: 1, memory: 1Gi}}}]"
)

func TestConvertReports(t *testing.T) {
	custom := func(metadata, pod string) string {
		return object("example.com/v1", "Fleet", metadata, "{groups: [{template: {spec: {"+guaranteed+"}}}, {template: {spec: {"+pod+"}}}]}")
	}
	label := func(value string) string { return `name: a, labels: {dra.numa/align: "` + value + `"}` }
	mixed := podWith("name: a", guaranteed) + podWith("name: b", burstable)
	otherClaim := func(class string) string {
		return object("resource.k8s.io/v1", "ResourceClaimTemplate", "name: t", "{spec: {devices: {requests: [{name: r, exactly: {deviceClassName: "+class+"}}]}}}") +
			podWith("name: a", "resourceClaims: [{name: other, resourceClaimTemplateName: t}], "+guaranteed)
	}
	const one = "1 converted, 0 left alone"
	for name, test := range map[string]struct {
		input, flag string
		status      int
		// says is part of what comes before the last line of standard error, or "" if nothing does.
		says, last string
	}{
		"no pods":           {input: object("v1", "Service", "", "{}"), last: "0 converted, 0 left alone: the files hold no Pod or pod template"},
		"a custom resource": {input: custom("name: f", guaranteed), last: "2 converted, 0 left alone"},
		"one with a Burstable helper": {input: custom("name: f", burstable),
			says: `spec.groups[1].template: Fleet "f" stays as it is`, last: "1 converted, 1 left alone (1 not Guaranteed)"},
		"one that is labelled": {input: custom(label("true"), burstable), status: 1,
			says: "cannot be converted", last: "nothing was written; with --skip-ineligible, there would be 1 converted, 1 left alone (1 not Guaranteed)"},
		"containers outside a template": {input: object("example.com/v1", "Monitor", "", "{"+guaranteed+"}"),
			says: "not in a pod template", last: "0 converted, 1 left alone (1 with containers outside a pod template)"},
		"an ineligible pod": {input: mixed, status: 1,
			says: `Pod "b" cannot be converted`, last: "nothing was written; with --skip-ineligible, there would be 1 converted, 1 left alone (1 not Guaranteed)"},
		"ineligible pods, skipped": {input: mixed + podWith("name: c", strings.Replace(guaranteed, "2", "500m", 1)), flag: "--skip-ineligible",
			says: `Pod "b" stays as it is`, last: "1 converted, 2 left alone (1 not Guaranteed, 1 without whole CPUs)"},
		"the label false": {input: podWith(label("false"), guaranteed), last: "0 converted, 1 left alone (1 opted out by label)"},
		"the label off":   {input: podWith(label("off"), guaranteed), says: `the value "off"`, last: "0 converted, 1 left alone (1 opted out by label)"},
		"an empty label":  {input: podWith(label(""), guaranteed), says: `the value ""`, last: "0 converted, 1 left alone (1 opted out by label)"},
		"a malformed pod, skipped": {input: podWith("name: a", strings.Replace(guaranteed, "1Gi", "512m", 1)), flag: "--skip-ineligible",
			says: "512m", last: "0 converted, 1 left alone (1 ineligible for another reason)"},
		"variables that are not filled in": {input: podWith("name: a", `affinity: [], hostUsers: "${USERS}", topologySpreadConstraints: [{maxSkew: "${SKEW}"}], `+guaranteed), last: one},
		"a replaced template":              {input: mustConvert(t, podWith("name: a", guaranteed)), flag: "--server-side", says: "no pod in the files names it any more", last: one},
		"the label TRUE":                   {input: podWith(label("TRUE"), guaranteed), says: `the value "TRUE"`, last: one},
		"a rival's claim":                  {input: otherClaim("dra.memory"), says: "would claim them twice", last: one},
		"a GPU's claim":                    {input: otherClaim("gpu.example.com"), last: one},
		"a repeated claim":                 {input: podWith("name: a", twoApps), says: "convert with --server-side", last: one},
		"one for GitOps":                   {input: podWith("name: a", twoApps), flag: "--server-side", last: one},
		"a hook of a chart":                {input: podWith("annotations: {helm.sh/hook: pre-install}", guaranteed), says: "helm.sh/hook", last: one},
		"one that GitOps cannot have": {input: podWith(`name: a, annotations: {dra.numa/class: l3.dra.numa}`, twoApps), flag: "--server-side", status: 1,
			says: "with server-side apply", last: "nothing was written; with --skip-ineligible, there would be 0 converted, 1 left alone (1 ineligible for another reason)"},
	} {
		t.Run(name, func(t *testing.T) {
			status, stdout, stderr := runConvert(t, test.input, strings.Fields(test.flag)...)
			before, found := strings.CutSuffix(stderr, test.last+"\n")
			if status != test.status || !found || !strings.Contains(before, test.says) || (before == "") != (test.says == "") {
				t.Errorf("got status %d and\n%s\nwant %d, %q and the last line %q", status, stderr, test.status, test.says, test.last)
			}
			// The last line must be true of the output.
			if claims := strings.Count(stdout, "resourceClaimTemplateName: dranuma-"); status == 0 && !strings.HasPrefix(test.last, fmt.Sprint(claims, " converted")) {
				t.Errorf("%d pods name a generated template:\n%s", claims, stdout)
			}
		})
	}
}

func TestServerSideOutputSharesNothingAndIsStable(t *testing.T) {
	output := mustConvert(t, podWith("name: a", twoApps)+podWith("name: b", twoApps), "--server-side")
	names := regexp.MustCompile(`(?m)^  name: (dranuma-.*)$`).FindAllStringSubmatch(hashPattern.ReplaceAllString(output, ""), -1)
	if len(names) != 2 || names[0][1] != "dranuma-pod-a" || names[1][1] != "dranuma-pod-b" {
		t.Errorf("the templates are %q", names)
	}
	prefixed := strings.NewReplacer(": dranuma-", ": staging-dranuma-", "metadata:\n  name: a", "metadata:\n  name: staging-a").Replace(output)
	if strings.Count(prefixed, "staging-") != 5 {
		t.Fatalf("not every name has the prefix:\n%s", prefixed)
	}
	for _, text := range []string{output, prefixed} {
		if again := mustConvert(t, text, "--server-side"); again != text {
			t.Errorf("a second conversion gives\n%s\nfor\n%s", again, text)
		}
	}
}

func TestFractionalMemoryBecomesWholeBytes(t *testing.T) {
	pod := podWith("name: a", strings.ReplaceAll(twoApps, "1Gi", "0.3Gi"))
	for _, flags := range []string{"", "--server-side", "--node-allocatable-mapping"} {
		output := mustConvert(t, pod, strings.Fields(flags)...)
		if milli := regexp.MustCompile(`memory"?: ?"?\d+m`).FindString(output); milli != "" {
			t.Errorf("%q: the output has %s:\n%s", flags, milli, output)
		}
		if again := mustConvert(t, output, strings.Fields(flags)...); again != output {
			t.Errorf("%q: a second conversion gives\n%s\nfor\n%s", flags, again, output)
		}
	}
}

// The file has more bytes and more values than a NodeConfig may have.
func TestLargeFilesGoThroughBothCommands(t *testing.T) {
	filler := object("example.com/v1", "Table", "name: t", "{rows: ["+strings.Repeat("row, ", 1_100_000)+"]}")
	output := mustConvert(t, filler+podWith("name: a", guaranteed))
	if status, out := execute(t, output, "--machine", machineSpec, "-f", "-"); status != 0 || !strings.Contains(out, "cpu-app") {
		t.Errorf("got status %d and\n%s", status, out)
	}
}
