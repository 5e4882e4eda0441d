package doctor

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/preflight"
)

func TestErrorsBecomeFindings(t *testing.T) {
	const generalFix = "remove the cause that the message names, and run doctor again"
	failed := func(cause error) error { return &preflight.Error{Cause: cause, Fix: "do this; then that"} }
	a, b := errors.New("a"), errors.New("b")
	for _, tc := range []struct {
		name string
		err  error
		want []Finding
	}{
		{"a check that passes gives none", nil, nil},
		{"a semicolon in the cause stays in the problem", failed(errors.New("open /a; b")), []Finding{{"open /a; b", "do this; then that"}}},
		{"a cause of two lines is one problem", failed(errors.Join(a, b)), []Finding{{"a, b", "do this; then that"}}},
		{"joined errors are separate problems", errors.Join(failed(a), b), []Finding{{"a", "do this; then that"}, {"b", generalFix}}},
		{"a semicolon in another error is not a fix", errors.New("timeout; retrying"), []Finding{{"timeout; retrying", generalFix}}},
		{
			"a newer ledger has its own fix", fmt.Errorf("read a: %w", ledger.ErrNewer),
			[]Finding{{"read a: a newer release of dranuma wrote it", "install that release again"}},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var report Report
			if report.addErrors(tc.err); !slices.Equal(report.Findings, tc.want) {
				t.Errorf("got %q, want %q", report.Findings, tc.want)
			}
		})
	}
}
