// Package doctor implements "dranuma doctor". It runs the preflight checks on a node, and then compares the ledger
// with the CDI specs, the roster and the live cgroups. It also checks that what claims were promised is free. It
// repairs nothing, and works whether or not the daemon is running.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/preflight"
)

const (
	// recheckDelay is how long [Examine] waits before it compares the ledger with the node a second time. It reports only
	// the differences that it sees both times, because a starting pod or an ending claim causes brief differences.
	recheckDelay = 2 * time.Second
	apiTimeout   = 15 * time.Second
)

// Options say which node [Examine] examines.
type Options struct {
	node.Paths
	NodeName string
	// Client is used to check the cluster's feature gates. If it is nil, that check is skipped.
	Client kubernetes.Interface
}

// Report is what [Examine] found. Its JSON form is the output of "dranuma doctor -o json".
type Report struct {
	// Claims is the number of records in the ledger.
	Claims   int       `json:"claims"`
	Findings []Finding `json:"findings"`
	// Skipped says what was not examined, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// Finding is one problem on the node, with what an administrator should do about it.
type Finding struct {
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// Examine returns the problems of a node. It cannot fail: whatever it cannot read is reported as a problem, or is
// listed as skipped. It takes a few seconds if there are problems, because it waits to see whether they last.
func Examine(ctx context.Context, opts Options) Report {
	report := Report{Findings: []Finding{}}
	cgroups := opts.Host().Cgroups
	cgroupsErr := preflight.Cgroups(cgroups)
	report.addErrors(opts.CheckHost(ctx), opts.CheckHook(ctx))
	m, machineErr := machine.Read(opts.HostRoot)
	if machineErr != nil {
		report.addErrors(&preflight.Error{Cause: machineErr, Fix: "point --host-root at a directory that holds sys and proc"})
	} else if cgroupsErr == nil {
		report.addErrors(preflight.Hugetlb(cgroups, m))
	}
	if opts.Client == nil {
		report.Skipped = append(report.Skipped, "the feature gates, which need --node-name and a way to the API server")
	} else {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		report.addErrors(preflight.Gates(ctx, opts.Client, opts.NodeName, false))
	}
	if cgroupsErr != nil {
		report.Skipped = append(report.Skipped, "the records, because the cgroups cannot be used")
		return report
	}

	first := compare(opts.Paths)
	if len(first.Findings) > 0 {
		select {
		case <-time.After(recheckDelay):
		case <-ctx.Done():
		}
	}
	second := compare(opts.Paths)
	report.Claims = second.Claims
	for _, finding := range second.Findings {
		if slices.Contains(first.Findings, finding) {
			report.Findings = append(report.Findings, finding)
		}
	}
	if machineErr == nil {
		report.checkPromises(ctx, opts, m)
	}
	return report
}

// add adds a [Finding] to the report. format and args describe the problem, as for [fmt.Sprintf].
func (r *Report) add(fix, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Problem: fmt.Sprintf(format, args...), Fix: fix})
}

// addErrors adds a [Finding] for each error that is not nil, and for each part of an error made by [errors.Join].
// A check that cannot tell is listed as skipped.
func (r *Report) addErrors(errs ...error) {
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			r.addErrors(joined.Unwrap()...)
		} else if errors.Is(err, preflight.ErrCannotTell) {
			r.Skipped = append(r.Skipped, "a check that "+err.Error())
		} else if failed, ok := errors.AsType[*preflight.Error](err); ok {
			r.add(failed.Fix, "%s", strings.ReplaceAll(failed.Cause.Error(), "\n", ", "))
		} else if errors.Is(err, ledger.ErrNewer) {
			r.add(ledger.FixNewer, "%s", strings.TrimSuffix(err.Error(), "; "+ledger.FixNewer))
		} else if err != nil {
			r.add("remove the cause that the message names, and run doctor again", "%v", err)
		}
	}
}

// String returns the report as the text that "dranuma doctor" prints.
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
