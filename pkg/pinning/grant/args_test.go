package grant

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

var sample = Input{RunDir: "/run/dranuma", Grant: Grant{
	Claim:   ClaimRef{UID: "0b9f6a1c", Namespace: "db", Name: "main"},
	Request: "main",
	Resources: Resources{
		CPUs: mask.MustParse("2-3,10-11"), Mems: mask.Of(0), Memory: 1 << 30,
		Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20},
	},
}}

func TestInputOfVersion1IsReadAndWritten(t *testing.T) {
	tuned := sample
	tuned.Grant.Resources = Resources{CPUs: mask.Of(2, 3), Tuning: Tuning{
		MoveInterrupts: true, NoLoadBalancing: true, WakeLatency: new(20 * time.Microsecond), Governor: "performance", RealtimePriority: 50,
	}}
	for file, input := range map[string]Input{"testdata/input-v1.json": sample, "testdata/input-v1-tuned.json": tuned} {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		golden := []string{HookName, strings.TrimSpace(string(data))}
		if got, err := ParseArgs(golden); err != nil || !reflect.DeepEqual(got, input) {
			t.Errorf("read %+v, %v; want %+v", got, err, input)
		}
		if got, err := input.Args(); err != nil || !reflect.DeepEqual(got, golden) {
			t.Errorf("wrote %q, %v; want %q", got, err, golden)
		}
	}
}

func TestParseArgsRefuses(t *testing.T) {
	for arg, want := range map[string]string{
		`{"version":2,"grant":"another shape"}`: "newer release",
		`{"version":1}`:                         "lacks",
		`{"version":1,"grant":{"cpus":"x"}}`:    "decode",
	} {
		if _, err := ParseArgs([]string{HookName, arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

func TestFromHooksCountsEachRequestOnceAndIgnoresOtherHooks(t *testing.T) {
	args, err := sample.Args()
	if err != nil {
		t.Fatal(err)
	}
	ours := Hook{Path: "/opt/bin/" + HookName, Args: args}
	got, err := FromHooks([]Hook{ours, {Path: "/usr/bin/gpu-hook", Args: []string{"x", "y"}}, ours})
	if want := (Set{sample.Grant}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
