package qos

import (
	"context"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// report sets or removes the warnings that follow from a decision: Squeezed on claims, and MemoryProtected on the node.
// The messages contain no measurements, because every change of a message sends an Event.
func (l *Loop) report(ctx context.Context, records []*placement.Record, d policy.Decision) {
	for _, record := range records {
		var message string
		if slices.ContainsFunc(record.Grants().Total().Fractions, func(f grant.Fraction) bool {
			_, rationed := d.Rations[f.NUMANode]
			return f.Reclaimed && rationed
		}) {
			message = "its reclaimed CPU time is rationed to what other pods leave idle, because they were waiting for the CPUs"
		}
		l.opts.Reporter.SetWarning(record.UID, v1alpha1.ReasonSqueezed, message)
	}

	var messages []string
	if !d.Closed.IsZero() {
		messages = append(messages, "ordinary pods are kept off the memory of NUMA node "+d.Closed.String()+
			", which claims were promised")
	}
	if !d.Exposed.IsZero() {
		messages = append(messages, "NUMA node "+d.Exposed.String()+
			" is short of the memory that claims were promised, and no other has room for its ordinary pods")
	}
	l.opts.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonMemoryProtected, strings.Join(messages, "; "))
}

// reportSampling sets the node's SamplingFailed warning, or removes that warning if err is nil.
func (l *Loop) reportSampling(ctx context.Context, err error) {
	var message string
	if err != nil {
		message = "pools stay at their floors and nothing is reclaimed, because load cannot be measured: " + err.Error()
	}
	l.opts.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonSamplingFailed, message)
}
