package qos

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

// loopWithoutCounters returns a loop on a machine with two NUMA nodes, whose counters cannot be read. mems are the
// NUMA nodes whose memory the previous daemon let ordinary pods use.
func loopWithoutCounters(t *testing.T, offer offer.Offer, mems mask.Set) (*Loop, *record.FakeRecorder) {
	t.Helper()
	dir := t.TempDir()
	host := pinning.Host{Roster: roster.At(dir)}
	records, _, err := ledger.Open(filepath.Join(dir, "ledger"))
	if err = errors.Join(err, host.Roster.Create(), host.Roster.SetNodeState(desired.NodeState{OrdinaryMems: mems})); err != nil {
		t.Fatal(err)
	}
	offer.Ordinary = mask.Of(0, 1)
	placer, m, events := placement.NewPlacer(synthetic.Spec{Sockets: 2}.Machine(), &offer), metrics.New(), record.NewFakeRecorder(10)
	return New(Options{
		HostRoot: os.DevNull, Host: host, State: state.Restore(host.Roster, records, placer, true), Ledger: records,
		Reporter: status.New("node", nil, events, m), Metrics: m,
	}), events
}

func TestLoopWithoutSamples(t *testing.T) {
	tests := []struct {
		name          string
		offer         offer.Offer
		initial, want mask.Set
		events        int
	}{
		{name: "a node without the features reads nothing"},
		{name: "a failure is announced once", offer: offer.Offer{Reclaimed: true}, events: 1},
		{name: "a failure leaves a NUMA node closed", offer: offer.Offer{ProtectMemory: true}, initial: mask.Of(1), want: mask.Of(1), events: 2},
		{name: "turning protectMemory off opens it", initial: mask.Of(1), want: mask.Of(0, 1)},
		{name: "all are opened if the open one has gone", offer: offer.Offer{ProtectMemory: true}, initial: mask.Of(2), want: mask.Of(0, 1), events: 1},
	}
	for _, test := range tests {
		l, events := loopWithoutCounters(t, test.offer, test.initial)
		for second := range int64(3) {
			l.step(t.Context(), time.Unix(second, 0))
		}
		stored, err := l.opts.Host.Roster.NodeState()
		if err != nil || stored.OrdinaryMems != test.want || len(events.Events) != test.events {
			t.Errorf("%s: got NUMA nodes %q, %d Events and error %v, want %q and %d",
				test.name, stored.OrdinaryMems, len(events.Events), err, test.want, test.events)
		}
	}
}
