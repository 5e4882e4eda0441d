package node

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

func newRecovery(t *testing.T) (*recovery, <-chan string) {
	records, _, err := ledger.Open(t.TempDir())
	host := pinning.Host{Roster: roster.At(t.TempDir())}
	if err := errors.Join(err, host.Roster.Create()); err != nil {
		t.Fatal(err)
	}
	events := record.NewFakeRecorder(10)
	return &recovery{
		Ledger: records, Host: host, Reporter: status.New("node", nil, events, metrics.New()),
		CDI: cdi.Dir{Path: t.TempDir(), HookPath: "/bin/" + grant.HookName, RunDir: "/run/dranuma"},
	}, events.Events
}

func recordOf(name, request, cpus string) *placement.Record {
	return &placement.Record{
		UID: name, Namespace: "default", Name: name,
		Shares: []placement.Share{{Request: request, CPUs: mask.MustParse(cpus)}},
	}
}

func TestSpecForCPUsThatAnotherClaimHoldsIsWithdrawn(t *testing.T) {
	r, events := newRecovery(t)
	_, err := r.Ledger.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return recordOf("holder", "main", "2-3"), nil
	})
	if err := errors.Join(err, r.CDI.Write(recordOf("stale", "main", "3-4")), r.fromFiles(t.Context(), nil)); err != nil {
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
	var running []pinning.NewContainer
	for _, part := range []*placement.Record{recordOf("app", "a", "2-3"), recordOf("app", "a", "2-3"), recordOf("app", "b", "6")} {
		running = append(running, pinning.NewContainer{Holder: roster.Holder{Grants: part.Grants()}})
	}
	if err := r.fromContainers(t.Context(), running); err != nil {
		t.Fatal(err)
	}
	if got := r.Ledger.Get("app"); got == nil || len(got.Shares) != 2 || got.CPUs().String() != "2-3,6" {
		t.Errorf("got %#v, want two shares with CPUs 2-3,6", got)
	}
}

func TestRecordFromGrantsKeepsThePathOfASharedHugetlbfs(t *testing.T) {
	record := recordsOf(grant.Set{{Request: "main",
		Hugepages: hugepage.Amounts{hugepage.Size2Mi: 2 << 20}, SharedMounts: map[hugepage.Size]string{hugepage.Size2Mi: "/pages"}}})[0]
	if got := record.HugepagesMounts("main")[hugepage.Size2Mi]; got != "/pages" {
		t.Errorf("the hugetlbfs is at %q", got)
	}
}

func TestNodeWithNothingToRecoverReportsNothing(t *testing.T) {
	r, events := newRecovery(t)
	record, err := r.Ledger.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return recordOf("app", "main", "2-3"), nil
	})
	if err := errors.Join(err, r.CDI.Write(record), r.fromFiles(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}
	if len(events) > 0 || r.Ledger.Get("app") != record {
		t.Errorf("got %d Events, and the record %#v", len(events), r.Ledger.Get("app"))
	}
}
