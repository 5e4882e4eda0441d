package reconciler

import (
	"os"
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
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

// calmNode has an ordinary pod, and a pod whose container "app" holds CPUs 2-3.
type calmNode struct {
	*fakehost.Host
	reconciler *Reconciler
	t          *testing.T
}

func newCalmNode(t *testing.T) calmNode {
	h, m := fakehost.New(t, true), metrics.New()
	held := fakehost.Grant("held", grant.Resources{CPUs: mask.Of(2, 3)})
	records, _, err := ledger.Open(t.TempDir())
	h.Must(err)
	_, err = records.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return &placement.Record{ClaimRef: held.Claim, Shares: []placement.Share{{Resources: held.Resources}}}, nil
	})
	h.Must(err)
	store := state.Restore(h.Roster, records, placement.NewPlacer(synthetic.Spec{Cores: 8}.Machine(), &offer.Offer{Ordinary: mask.Range(0, 7)}), true)
	h.Must(store.Commit())
	h.AddPod("ordinary")
	h.AddPod("holder")
	h.Must(h.Start("holder", "app", held))
	n := calmNode{Host: h, t: t, reconciler: New(Options{
		Period: time.Hour, State: store, Host: h.Host, Metrics: m, Reporter: status.New("node", nil, &record.FakeRecorder{}, m),
	})}
	n.settle()
	return n
}

// period plays one period, and reports whether it had a pass.
func (n calmNode) period() bool {
	due := n.reconciler.isPassDue(time.Now())
	if due {
		n.Must(n.reconciler.pass(n.t.Context()))
	}
	return due
}

func (n calmNode) settle() {
	n.t.Helper()
	for range 4 {
		if !n.period() {
			return
		}
	}
	n.t.Fatal("every period has a pass, although nothing changes")
}

func TestAChangeEndsTheCalmInTheNextPeriod(t *testing.T) {
	for name, change := range map[string]func(calmNode){
		"an ordinary pod's cpuset":  func(n calmNode) { n.Write(fakehost.Files{"podordinary/cpuset.cpus": "0-7"}) },
		"a sandbox's cpuset":        func(n calmNode) { n.Write(fakehost.Files{"podholder/sandbox/cpuset.cpus": "0-7"}) },
		"a holder's quota":          func(n calmNode) { n.Write(fakehost.Files{"podholder/app/cpu.max": "1000 100000"}) },
		"a holder's partition":      func(n calmNode) { n.Write(fakehost.Files{"podholder/app/cpuset.cpus.partition": "root invalid"}) },
		"a holder's effective CPUs": func(n calmNode) { n.Override(fakehost.Files{"podholder/app/cpuset.cpus.effective": "2"}) },
		"a holder's end":            func(n calmNode) { n.Stop("podholder/app") },
		"a pod's end":               func(n calmNode) { n.Remove("podordinary") },
		"a new cgroup":              func(n calmNode) { n.Write(fakehost.Files{"cgroup.stat": "nr_descendants 7"}) },
		"a lost node state":         func(n calmNode) { n.Must(os.Remove(n.Roster.NodeFile())) },
	} {
		t.Run(name, func(t *testing.T) {
			n := newCalmNode(t)
			if change(n); !n.period() {
				t.Error("the period has no pass")
			}
			n.settle()
		})
	}
}

func TestTheSameDriftIsRepairedInEveryPeriod(t *testing.T) {
	n := newCalmNode(t)
	for range 3 {
		n.Write(fakehost.Files{"podordinary/cpuset.cpus": "0-7"})
		n.period()
		n.Expect(fakehost.Files{"podordinary/cpuset.cpus": "0-1,4-7"})
	}
}

func TestCalmDoesNotLastForEver(t *testing.T) {
	if r := newCalmNode(t).reconciler; !r.isPassDue(time.Now().Add(periodsPerPass * r.Period)) {
		t.Error("no pass is due")
	}
}
