package quiet

import (
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
)

func TestRefusedWritesAreExplained(t *testing.T) {
	claim := mask.Of(2, 3)
	for _, test := range []struct {
		name                          string
		kind                          plan.Kind
		refusal                       error
		on, needed                    mask.Set
		whyNot, unmovable, unrestored string
	}{
		{name: "managed, on Linux 6.12", kind: plan.Affinity, refusal: syscall.EACCES, on: mask.Of(2), needed: claim, unmovable: "interrupts 7;"},
		{name: "managed, on Linux 6.1", kind: plan.Affinity, refusal: syscall.EIO, on: mask.Of(2), needed: claim, unmovable: "interrupts 7;"},
		{name: "managed, and arriving elsewhere", kind: plan.Affinity, refusal: syscall.EPERM, on: mask.Of(0), needed: claim},
		{name: "no vector", kind: plan.Affinity, refusal: syscall.ENOSPC, needed: claim, whyNot: "no interrupt vector left"},
		{name: "another claim's", kind: plan.Affinity, refusal: syscall.ENOSPC, needed: mask.Of(4)},
		{name: "a read-only mount", kind: plan.DefaultAffinity, refusal: syscall.EROFS, needed: claim, whyNot: "CPUs 2-3: file cannot be set: read-only"},
		{name: "an unknown governor", kind: plan.Governor, refusal: syscall.EINVAL, needed: claim, whyNot: "scaling_available_governors"},
		{name: "a value that does not read back", kind: plan.WakeLatency, needed: claim, whyNot: "does not keep"},
		{name: "irqbalance before its next scan", kind: plan.Bans, needed: claim},
		{name: "an original", kind: plan.Affinity, refusal: syscall.EINVAL, unrestored: "cannot restore /file"},
	} {
		t.Run(test.name, func(t *testing.T) {
			step := plan.Step{Setting: &plan.Setting{Kind: test.kind, Path: "/file", IRQ: 7, CPUs: test.on}, Write: true,
				For: test.needed}
			o := outcome{undone: []plan.Step{step}, refusals: map[string]error{"/file": nil}}
			if test.refusal != nil {
				o.refusals["/file"] = &fs.PathError{Op: "write", Path: "/host/file", Err: test.refusal}
			}
			check := func(what, got, want string) {
				if !strings.Contains(got, want) || (got == "") != (want == "") {
					t.Errorf("%s is %q, want %q", what, got, want)
				}
			}
			check("why it is not applied", o.whyNot(test.kind.Field(), claim, t.TempDir()), test.whyNot)
			check("the list of unmovable interrupts", o.unmovable(claim, t.TempDir()), test.unmovable)
			var unrestored string
			if err := o.unrestored(); err != nil {
				unrestored = err.Error()
			}
			check("what is not restored", unrestored, test.unrestored)
		})
	}
}
