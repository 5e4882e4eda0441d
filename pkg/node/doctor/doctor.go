// Package doctor examines a node: the preflight, and then the driver's records
// against each other and the live cgroups. It repairs nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/daemon"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/topology"
)

const (
	// secondLook is how long a difference must last to count. Pods that start and
	// claims that end make short ones.
	secondLook = 2 * time.Second
	apiTimeout = 15 * time.Second
)

// Options say what to examine.
type Options struct {
	daemon.Paths
	NodeName string
	// Client is nil if the API server is not to be asked.
	Client kubernetes.Interface
}

// Report is the result of an examination.
type Report struct {
	// Claims is the number of records in the ledger.
	Claims   int       `json:"claims"`
	Findings []Finding `json:"findings"`
	// Skipped says what was not examined, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// Finding is one thing that is wrong.
type Finding struct {
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// Examine returns what is wrong with the node.
func Examine(ctx context.Context, opts Options) Report {
	report := Report{Findings: []Finding{}}
	report.preflight(ctx, opts)
	if preflight.Cgroups(opts.Node().Cgroups) != nil {
		report.Skipped = append(report.Skipped, "the records, because the cgroups cannot be used")
		return report
	}
	_, first := compare(opts.Paths)
	if len(first) > 0 {
		select {
		case <-time.After(secondLook):
		case <-ctx.Done():
		}
	}
	claims, second := compare(opts.Paths)
	report.Claims = len(claims)
	for _, finding := range second {
		if slices.Contains(first, finding) {
			report.Findings = append(report.Findings, finding)
		}
	}
	return report
}

func (r *Report) preflight(ctx context.Context, opts Options) {
	cgroups := opts.Node().Cgroups
	errs := []error{preflight.Cgroups(cgroups), preflight.KubeletManagers(opts.KubeletRoot), preflight.CDI(opts.CDIRoot), preflight.NRI(ctx, opts.NRISocket)}
	if machine, err := topology.Read(opts.HostRoot); err != nil {
		errs = append(errs, fmt.Errorf("%w; point --host-root at a directory that holds sys and proc", err))
	} else if errs[0] == nil {
		errs = append(errs, preflight.Hugetlb(cgroups, machine))
	}
	if opts.Client == nil {
		r.Skipped = append(r.Skipped, "the feature gates, which need --node-name and a way to the API server")
	} else {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		errs = append(errs, preflight.Gates(ctx, opts.Client, opts.NodeName, false))
	}
	for _, err := range errs {
		if err == nil {
			continue
		}
		for line := range strings.Lines(err.Error()) {
			r.Findings = append(r.Findings, findingOf(strings.TrimSpace(line)))
		}
	}
}

// findingOf splits a message in the project's form, "problem; fix".
func findingOf(message string) Finding {
	problem, fix, ok := strings.Cut(message, "; ")
	if !ok {
		fix = "remove the cause that the message names, and run doctor again"
	}
	return Finding{Problem: problem, Fix: fix}
}

// String returns the report for people to read.
func (r Report) String() string {
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "PROBLEM  %s\n    fix  %s\n", f.Problem, f.Fix)
	}
	for _, skipped := range r.Skipped {
		fmt.Fprintf(&out, "skipped  %s\n", skipped)
	}
	fmt.Fprintf(&out, "Prepared claims: %d. Problems: %d.\n", r.Claims, len(r.Findings))
	return out.String()
}
