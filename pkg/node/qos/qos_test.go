package qos

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
	"github.com/dranuma/dranuma/pkg/topology/synthetic"
)

// blindLoop returns a loop on two NUMA nodes, on which any read of the host fails.
func blindLoop(t *testing.T, offer allocatable.Offer, mems mask.Set, changed func() error) (*Loop, *record.FakeRecorder) {
	t.Helper()
	dir := t.TempDir()
	node := pin.Node{Roster: roster.At(dir)}
	claims, _, err := ledger.Open(filepath.Join(dir, "ledger"))
	if err = errors.Join(err, node.Roster.Create()); err != nil {
		t.Fatal(err)
	}
	offer.Ordinary = mask.Of(0, 1)
	stock, m, events := assign.NewStock(synthetic.Spec{Sockets: 2}.Machine(), &offer), metrics.New(), record.NewFakeRecorder(10)
	return New(Options{
		HostRoot: os.DevNull, Node: node, Stock: func() *assign.Stock { return stock }, Ledger: claims,
		Initial: assign.Adjustment{OrdinaryMems: mems}, Changed: changed, Reporter: report.New("node", nil, events, m), Metrics: m,
	}), events
}

func TestLoopWithoutSamples(t *testing.T) {
	tests := []struct {
		name            string
		offer           allocatable.Offer
		initial, want   mask.Set
		changes, events int
	}{
		{name: "a node without the features reads nothing"},
		{name: "a failure is announced once", offer: allocatable.Offer{Reclaimed: true}, events: 1},
		{name: "a failure leaves a NUMA node closed", offer: allocatable.Offer{ProtectMemory: true}, initial: mask.Of(1), want: mask.Of(1), events: 2},
		{name: "turning protectMemory off opens it", initial: mask.Of(1), want: mask.Of(0, 1), changes: 1},
		{name: "all are opened if the open one has gone", offer: allocatable.Offer{ProtectMemory: true}, initial: mask.Of(2), want: mask.Of(0, 1), changes: 1, events: 1},
	}
	for _, test := range tests {
		changes := 0
		l, events := blindLoop(t, test.offer, test.initial, func() error { changes++; return nil })
		for second := range int64(3) {
			l.step(t.Context(), time.Unix(second, 0))
		}
		if got := l.Adjustment().OrdinaryMems; got != test.want || changes != test.changes || len(events.Events) != test.events {
			t.Errorf("%s: got NUMA nodes %q, %d changes and %d Events, want %q, %d and %d",
				test.name, got, changes, len(events.Events), test.want, test.changes, test.events)
		}
	}
}

func TestChangedIsCalledUntilItSucceeds(t *testing.T) {
	calls := 0
	l, _ := blindLoop(t, allocatable.Offer{}, mask.Of(1), func() error {
		if calls++; calls < 3 {
			return errors.New("disk full")
		}
		return nil
	})
	for second := range int64(6) {
		l.step(t.Context(), time.Unix(second, 0))
	}
	if calls != 3 {
		t.Errorf("got %d calls, want 3", calls)
	}
}
