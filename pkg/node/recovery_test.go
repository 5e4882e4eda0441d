package recovery

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
)

func newRecovery(t *testing.T) (*Recovery, <-chan string) {
	records, _, err := ledger.Open(t.TempDir())
	node := pin.Node{Roster: roster.At(t.TempDir())}
	if err := errors.Join(err, node.Roster.Create()); err != nil {
		t.Fatal(err)
	}
	events := record.NewFakeRecorder(10)
	return &Recovery{
		Ledger: records, Node: node, Reporter: report.New("node", nil, events, metrics.New()),
		CDI: cdi.Dir{Path: t.TempDir(), HookPath: "/bin/" + grant.HookName, RunDir: "/run/dranuma"},
	}, events.Events
}

func claimOf(name, request, cpus string) *ledger.Claim {
	return &ledger.Claim{
		Claim:  grant.Claim{UID: name, Namespace: "default", Name: name},
		Shares: []ledger.Share{{Request: request, Resources: grant.Resources{CPUs: mask.MustParse(cpus)}}},
	}
}

func TestSpecForCPUsThatAnotherClaimHoldsIsWithdrawn(t *testing.T) {
	r, events := newRecovery(t)
	_, err := r.Ledger.Add(func(mask.Set, []*ledger.Claim) (*ledger.Claim, error) { return claimOf("holder", "main", "2-3"), nil })
	if err := errors.Join(err, r.CDI.Write(claimOf("stale", "main", "3-4")), r.FromFiles(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}

	if specs, err := r.CDI.Read(); len(specs) > 0 || err != nil || r.Ledger.Held().String() != "2-3" {
		t.Errorf("got the specs %v, %v, and CPUs %s held; want none, and 2-3", specs, err, r.Ledger.Held())
	}
	if len(events) != 1 || !strings.Contains(<-events, "default/stale was not recovered") {
		t.Error("no single Event names the claim")
	}
}

func TestRequestsOfSeveralContainersMakeOneRecord(t *testing.T) {
	r, _ := newRecovery(t)
	var running []pin.Arrival
	for _, part := range []*ledger.Claim{claimOf("app", "a", "2-3"), claimOf("app", "a", "2-3"), claimOf("app", "b", "6")} {
		running = append(running, pin.Arrival{Holder: roster.Holder{Grants: part.Grants()}})
	}
	if err := r.FromContainers(t.Context(), running); err != nil {
		t.Fatal(err)
	}
	if got := r.Ledger.Get("app"); got == nil || len(got.Shares) != 2 || got.CPUs().String() != "2-3,6" {
		t.Errorf("got %#v, want two shares with CPUs 2-3,6", got)
	}
}

func TestNodeWithNothingToRecoverReportsNothing(t *testing.T) {
	r, events := newRecovery(t)
	claim, err := r.Ledger.Add(func(mask.Set, []*ledger.Claim) (*ledger.Claim, error) { return claimOf("app", "main", "2-3"), nil })
	if err := errors.Join(err, r.CDI.Write(claim), r.FromFiles(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}
	if len(events) > 0 || r.Ledger.Get("app") != claim {
		t.Errorf("got %d Events, and the record %#v", len(events), r.Ledger.Get("app"))
	}
}
