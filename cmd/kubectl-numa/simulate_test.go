package main

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

const (
	machineSpec = "sockets=2,cores=8,threads=2,memory=32Gi,hugepages2Mi=1Gi"
	claim       = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a}, spec: {devices: {requests: [
  {name: main, exactly: {deviceClassName: dra.numa, capacity: {requests: {cpu: 4, memory: 1Gi}}}}]}}}`
	replicated = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 2, template: {
  metadata: {labels: {dra.numa/align: "true"}}, spec: {` + guaranteed + `}}}}`
)

// execute runs `kubectl-numa simulate`. It returns the exit status, and standard output and error as one text, which is
// compacted if it is JSON.
func execute(t *testing.T, stdin string, args ...string) (int, string) {
	t.Helper()
	var out, compact bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"simulate"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	status := cli.Run(t.Context(), root)
	if json.Compact(&compact, out.Bytes()) == nil {
		return status, compact.String()
	}
	return status, out.String()
}

func TestSimulate(t *testing.T) {
	hostRoot := t.TempDir()
	if err := fakesysfs.Write(synthetic.Spec{Cores: 2}, hostRoot); err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{"CONFIG", "MACHINE", "HOST_ROOT", "OUTPUT", "FILENAME"} {
		t.Setenv(variable, "meant for another program")
	}
	for name, test := range map[string]struct {
		stdin, args string
		status      int
		want        string
	}{
		"a fit as JSON": {claim, "--machine " + machineSpec + " -f - -o json", 0,
			`{"claims":[{"name":"a","fits":true,"reason":"","placements":[{"request":"main","device":"numa0","cpus":"1-2,17-18","mems":"0","memory":1073741824}]}]}`},
		"pods as JSON": {replicated, "--machine " + machineSpec + " -f - -o json --nodes 2", 0, `"workload":"Deployment/d","node":2}],` +
			`"workloads":[{"kind":"Deployment","name":"d","pods":2,"fit":2,"reason":""}]}`},
		"too many pods":  {replicated, "--machine " + machineSpec + " -f - --max-pods 1", 1, "no fit for 1 of 2 pods"},
		"no nodes":       {claim, "--machine " + machineSpec + " -f - --nodes 0", 2, "from 1 to 5000"},
		"the most nodes": {replicated, "--machine " + machineSpec + " -f - --nodes 5000", 0, "2 of 2 fit"},
		"a misfit":       {claim, "--host-root " + hostRoot + " -f -", 1, "the most free is 1, on numa0"},
		"no claims":      {"", "--machine " + machineSpec + " -f -", 0, "warning: the files hold no ResourceClaim"},
		"a wrong unit":   {strings.Replace(claim, "1Gi", "1GB", 1), "--machine " + machineSpec + " -f -", 2, "standard input: line 2"},
		"a missing file": {claim, "--machine " + machineSpec + " -f - -f absent.yaml", 2, "absent.yaml"},
		"no file":        {claim, "--machine " + machineSpec, 2, "filename"},
		"no machine":     {claim, "-f -", 2, "give either --host-root"},
		"two machines":   {claim, "--host-root / --machine " + machineSpec + " -f -", 2, "give either --host-root"},
		"a bad machine":  {claim, "--machine cors=2 -f -", 2, "cors"},
	} {
		t.Run(name, func(t *testing.T) {
			if status, out := execute(t, test.stdin, strings.Fields(test.args)...); status != test.status || !strings.Contains(out, test.want) {
				t.Errorf("got status %d and\n%s\nwant %d and %s", status, out, test.status, test.want)
			}
		})
	}
}

func TestExamplesFit(t *testing.T) {
	files, err := filepath.Glob("../../demo/examples/*/pod.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, file := range files {
		if status, out := execute(t, "", "--machine", machineSpec, "-f", file); status != 0 || !strings.Contains(out, "yes") {
			t.Errorf("%s: got status %d and\n%s", file, status, out)
		}
	}
}
