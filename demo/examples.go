package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	// examplesDir has a directory for each example. Each holds a README.md, and pods or a
	// Deployment whose names start with the directory's name.
	examplesDir = "demo/examples"
	// valuesFile holds an example's Helm values, if the chart's defaults are not enough
	// for it.
	valuesFile = "chart/values.yaml"
)

// highlights show the three ways to use the driver: a claim, a label, and a shared tier.
var highlights = []string{"basic", "pod-level", "tiers"}

// leftOut says why the demo never runs some of the examples.
var leftOut = map[string]string{
	"admin":     "it shows claims being denied, in a namespace that you label",
	"dpdk":      `it needs an image with DPDK; "make e2e RUN=DPDK" builds one and runs it`,
	"gpu-label": "it needs the driver of a GPU",
	"quota":     "it shows a pod being refused, in a namespace that you label",
	"gpu-nic":   "it needs the drivers of a GPU and a NIC",
	"postgres":  `it needs the postgres image; "make e2e RUN=PostgreSQL" builds a stand-in and runs it`,
	"realtime":  `it needs an image with cyclictest; "make e2e RUN=Quiet" builds one and runs it`,
}

// chooseExamples returns the highlights, and with all the other examples after them.
func chooseExamples(all bool) ([]string, error) {
	examples := slices.Clone(highlights)
	if !all {
		return examples, nil
	}
	entries, err := os.ReadDir(filepath.Join(programs.Root(), examplesDir))
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && leftOut[name] == "" && !slices.Contains(highlights, name) {
			examples = append(examples, name)
		}
	}
	return examples, err
}

// describeRest tells the user about the examples that chooseExamples does not return.
func describeRest(all bool) (text string) {
	if !all {
		return "==> There are more examples in " + examplesDir + "; \"make demo ALL=1\" runs all that fit\n"
	}
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		text += fmt.Sprintf("==> Left out %s/%s: %s\n", examplesDir, name, leftOut[name])
	}
	return text
}
