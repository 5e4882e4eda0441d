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
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

// loopWithoutCounters returns a loop on a machine with two NUMA nodes, whose counters cannot be read.
func loopWithoutCounters(t *testing.T, offer offer.Offer) (*Loop, *record.FakeRecorder) {
	t.Helper()
	dir := t.TempDir()
	host := pinning.Host{Roster: roster.At(dir)}
	records, _, err := ledger.Open(filepath.Join(dir, "ledger"))
	if err = errors.Join(err, host.Roster.Create()); err != nil {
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
		name   string
		offer  offer.Offer
		events int
	}{
		{name: "a node without the features reads nothing"},
		{name: "a failure is announced once", offer: offer.Offer{Reclaimed: true}, events: 1},
	}
	for _, test := range tests {
		l, events := loopWithoutCounters(t, test.offer)
		for second := range int64(3) {
			l.step(t.Context(), time.Unix(second, 0))
		}
		if len(events.Events) != test.events {
			t.Errorf("%s: got %d Events, want %d", test.name, len(events.Events), test.events)
		}
	}
}
