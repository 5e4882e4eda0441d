package qos

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/policy"
)

// report tells users of a decision. No message has a figure that varies, because
// each new one is an Event.
func (l *Loop) report(ctx context.Context, claims []*ledger.Claim, d policy.Decision) {
	for _, claim := range claims {
		var message string
		if slices.ContainsFunc(claim.Grants().Total().Fractions, func(f grant.Fraction) bool {
			_, rationed := d.Rations[f.NUMANode]
			return f.Reclaimed && rationed
		}) {
			message = "its reclaimed CPU time is rationed to what other pods leave idle, because they were waiting for the CPUs"
		}
		l.opts.Reporter.Set(claim.UID, v1alpha1.ReasonSqueezed, message)
	}

	var messages []string
	if !d.Closed.IsZero() {
		messages = append(messages, fmt.Sprintf("ordinary pods are kept off the memory of NUMA node %s, which claims were promised", d.Closed))
	}
	if !d.Exposed.IsZero() {
		messages = append(messages, fmt.Sprintf("NUMA node %s is short of the memory that claims were promised, and no other has room for its ordinary pods", d.Exposed))
	}
	l.opts.Reporter.SetNode(ctx, v1alpha1.ReasonMemoryProtected, strings.Join(messages, "; "))
}

func (l *Loop) reportSampling(ctx context.Context, err error) {
	var message string
	if err != nil {
		message = "pools stay at their floors and nothing is reclaimed, because load cannot be measured: " + err.Error()
	}
	l.opts.Reporter.SetNode(ctx, v1alpha1.ReasonSamplingFailed, message)
}
