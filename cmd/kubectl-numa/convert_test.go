package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dranuma/dranuma/pkg/cli"
)

const podTemplate = "{spec: {containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}}"

var hashPattern = regexp.MustCompile(`-[0-9a-f]{16}`)

func runConvert(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"convert", "-f", "-"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	return cli.Run(t.Context(), root), out.String(), errOut.String()
}

func mustConvert(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	status, stdout, stderr := runConvert(t, stdin, args...)
	if status != 0 {
		t.Fatalf("got status %d: %s", status, stderr)
	}
	return stdout
}

func object(apiVersion, kind, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, spec: %s}\n", apiVersion, kind, metadata, spec)
}

func podWith(metadata, spec string) string { return object("v1", "Pod", metadata, "{"+spec+"}") }

func TestConvertKinds(t *testing.T) {
	workload := func(apiVersion, kind, metadata string) string {
		return object(apiVersion, kind, metadata, "{template: "+podTemplate+"}")
	}
	app := "containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]"
	own := func(class string) string {
		return object("resource.k8s.io/v1", "ResourceClaim", "name: own", "{devices: {requests: [{name: r, exactly: {deviceClassName: "+class+"}}]}}") +
			podWith("name: a", "resourceClaims: [{name: own, resourceClaimName: own}], "+app)
	}
	// A star marks an object that names a template.
	for name, test := range map[string]struct{ input, want string }{
		"equal pods share a template": {podWith("name: a", app) + workload("apps/v1", "Deployment", "") + workload("apps/v1", "StatefulSet", "") + workload("apps/v1", "DaemonSet", "") +
			workload("batch/v1", "Job", "") + object("batch/v1", "CronJob", "", "{jobTemplate: {spec: {template: "+podTemplate+"}}}"),
			"ResourceClaimTemplate Pod* Deployment* StatefulSet* DaemonSet* Job* CronJob*"},
		"each namespace has its own":    {podWith("namespace: x", app) + podWith("namespace: z", app), "x/ResourceClaimTemplate x/Pod* z/ResourceClaimTemplate z/Pod*"},
		"another group's Job":           {workload("batch.volcano.sh/v1alpha1", "Job", ""), "ResourceClaimTemplate Job*"},
		"a pod that opts out":           {podWith(`labels: {dra.numa/align: "false"}`, "containers: [{name: a}]"), "Pod"},
		"a list of one kind":            {"{apiVersion: v1, kind: PodList, items: [" + podTemplate + "]}", "ResourceClaimTemplate Pod*"},
		"a claim of its own":            {own("dra.numa"), "ResourceClaim Pod"},
		"a GPU":                         {own("gpu.example.com"), "ResourceClaim ResourceClaimTemplate Pod*"},
		"1.2Gi as the server spells it": {podWith("", strings.Replace(app, "1Gi", "1288490188800m", 1)), "ResourceClaimTemplate Pod*"},
		"nothing":                       {"# empty\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var list struct{ Items []unstructured.Unstructured }
			if err := json.Unmarshal([]byte(mustConvert(t, test.input, "-o", "json")), &list); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, item := range list.Items {
				word := strings.TrimPrefix(item.GetNamespace()+"/"+item.GetKind(), "/")
				if strings.Contains(fmt.Sprint(item.Object), "resourceClaimTemplateName:dranuma-") {
					word += "*"
				}
				got = append(got, word)
			}
			if got := strings.Join(got, " "); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			for _, args := range [][]string{nil, {"-o", "json"}, {"--node-allocatable-mapping"}} {
				once := mustConvert(t, test.input, args...)
				if diff := cmp.Diff(once, mustConvert(t, once, args...)); diff != "" {
					t.Errorf("%v: converting again changes:\n%s", args, diff)
				}
			}
		})
	}
}

func TestConvertChangesOnlyWhatItMust(t *testing.T) {
	const input = `apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  fromTheFuture: {mode: 0644, answer: "no"}
  containers:
  # The poller.
  - name: a
    resources: &two
      limits: {cpu: 2, memory: 1024Mi} # measured
  - name: b
    resources: *two
`
	const want = `apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  fromTheFuture: {mode: 0644, answer: "no"}
  containers:
  # The poller.
  - name: a
    resources:
      limits: {cpu: 2, memory: 1024Mi} # measured
      claims:
      - name: dranuma
        request: cpu-a
      - name: dranuma
        request: memory
  - name: b
    resources:
      limits: {cpu: 2, memory: 1024Mi} # measured
      claims:
      - name: dranuma
        request: cpu-b
      - name: dranuma
        request: memory
  resourceClaims:
  - name: dranuma
    resourceClaimTemplateName: dranuma
`
	output := mustConvert(t, input)
	template, pod, _ := strings.Cut(hashPattern.ReplaceAllString(output, ""), "---\n")
	if diff := cmp.Diff(want, pod); diff != "" {
		t.Error(diff)
	}
	if strings.Contains(template, "{}") || strings.Contains(template, "null") {
		t.Errorf("the template has empty fields:\n%s", template)
	}
	if status, out := execute(t, output, "--machine", machineSpec, "-f", "-"); status != 0 || !strings.Contains(out, "cpu-b") {
		t.Errorf("simulating the output gives status %d and\n%s", status, out)
	}
}

func TestConvertKeepsValues(t *testing.T) {
	for input, want := range map[string]string{
		"0644":                        `420`,
		`"on"`:                        `"on"`,
		`"1e3"`:                       `"1e3"`,
		"9007199254740993":            `9007199254740993`,
		"{a: }":                       `{"a":null}`,
		">\n  a\n  b\n    c\n  d":     `"a b\n  c\nd\n"`,
		"|2\n    a\n  b":              `"  a\nb\n"`,
		"{<<: {a: 1, b: 1}, b: '\"'}": `{"a":1,"b":"\""}`,
	} {
		var got bytes.Buffer
		output := mustConvert(t, "apiVersion: v1\nkind: Other\nvalue: "+input+"\n", "-o", "json")
		// The way back through YAML must keep them too.
		err := json.Compact(&got, []byte(mustConvert(t, mustConvert(t, output), "-o", "json")))
		if err != nil || !strings.HasSuffix(got.String(), `"value":`+want+"}]}") {
			t.Errorf("%q: got %s and %v, want the value %s", input, &got, err, want)
		}
	}
}

func TestConvertWritesNothingOnFailure(t *testing.T) {
	good := object("apps/v1", "Deployment", "name: good", "{template: "+podTemplate+"}")
	for name, test := range map[string]struct {
		input  string
		status int
		want   string
	}{
		"each refusal":  {podWith("name: a", "containers: [{name: a}]") + podWith("name: b", "containers: [{name: b}]"), 1, `line 6: Pod "b" cannot be converted: the pod is not Guaranteed`},
		"a wrong unit":  {podWith("", "containers: [{name: a, resources: {limits: {memory: 512m}}}]"), 2, "did you mean 512Mi?"},
		"a wrong shape": {podWith("", "containers: {name: a}"), 2, "spec.containers: found a mapping"},
		"a field twice": {object("v1", "Service", "name: a, name: b", "{}"), 2, `"name" is already set`},
		"not YAML":      {"---\n{", 2, "not valid YAML"},
	} {
		t.Run(name, func(t *testing.T) {
			if status, stdout, stderr := runConvert(t, good+test.input); status != test.status || stdout != "" || !strings.Contains(stderr, test.want) {
				t.Errorf("got status %d, output %q and\n%s\nwant %d and %s", status, stdout, stderr, test.status, test.want)
			}
		})
	}
}

func TestConvertWarnsOfAnAnnotationOnTheWorkload(t *testing.T) {
	_, _, stderr := runConvert(t, object("apps/v1", "Deployment", "annotations: {dra.numa/class: l3.dra.numa}", "{template: "+podTemplate+"}"))
	if !strings.Contains(stderr, "move it to the pod template") {
		t.Errorf("got %q, want a warning", stderr)
	}
}

func TestConvertReadsWhatTheWebhookReads(t *testing.T) {
	gpu := func(fields string) string {
		return object("resource.k8s.io/v1", "ResourceClaimTemplate", "name: one-gpu", "{spec: {devices: {requests: [{name: gpu, exactly: {"+fields+"}}]}}}")
	}
	const app = "containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi, example.com/vf: 1}}}]"
	aligned := podWith("name: a, annotations: {dra.numa/align-with: gpu}", "resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}], "+app)
	for name, test := range map[string]struct {
		input  string
		status int
		want   string
	}{
		"a template after its pod":   {aligned + gpu("deviceClassName: g"), 0, "- cpu-app\n        - gpu\n"},
		"a missing template":         {aligned, 1, `ResourceClaimTemplate "one-gpu" is missing`},
		"a field that would be lost": {aligned + gpu("deviceClassName: g, fromTheFuture: 1"), 2, "fromTheFuture"},
		"a device plugin's resource": {podWith("name: a, annotations: {dra.numa/align-with: example.com/vf}", app), 0, "is certain only on nodes where"},
		"a priority class":           {podWith("name: a", "priorityClassName: high, "+app), 0, `Pod "a": the pod has the priority class "high"`},
		"a shared hugepage volume": {podWith("name: a", "volumes: [{name: v, emptyDir: {medium: HugePages}}], containers: ["+
			"{name: app, volumeMounts: [{name: v, mountPath: /v}], resources: {limits: {cpu: 2, memory: 1Gi, hugepages-2Mi: 2Mi}}}, "+
			"{name: helper, volumeMounts: [{name: v, mountPath: /v}], resources: {limits: {cpu: 100m, memory: 1Gi}}}]"), 0, "memory: 2Gi"},
	} {
		status, stdout, stderr := runConvert(t, test.input)
		if status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%s: got status %d, want %d and %q in:\n%s%s", name, status, test.status, test.want, stdout, stderr)
		}
		if status == 0 && mustConvert(t, stdout) != stdout {
			t.Errorf("%s: a second conversion changes:\n%s", name, stdout)
		}
	}
}
