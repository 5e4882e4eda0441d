package qos

import (
	"context"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// report sets or removes the claims' Squeezed warnings. The message contains no measurements, because every change of a
// message sends an Event.
func (l *Loop) report(records []*placement.Record, d policy.Decision) {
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
}

// reportSampling sets the node's SamplingFailed warning, or removes that warning if err is nil.
func (l *Loop) reportSampling(ctx context.Context, err error) {
	var message string
	if err != nil {
		message = "pools stay at their floors and nothing is reclaimed, because load cannot be measured: " + err.Error()
	}
	l.opts.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonSamplingFailed, message)
}
