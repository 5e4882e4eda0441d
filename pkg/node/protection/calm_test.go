package protection

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// settledCgroups is a reconciler that has always just finished a pass.
type settledCgroups struct{ Cgroups }

func (settledCgroups) LastPass() time.Time { return time.Now() }

// calmNode has two NUMA nodes of 1000Mi, of which 500Mi are free.
type calmNode struct {
	*fakehost.Host
	guard *Guard
	pods  []*corev1.Pod
}

func newCalmNode(t *testing.T) *calmNode {
	n := &calmNode{Host: fakehost.New(t, false), pods: []*corev1.Pod{{}}}
	spec := synthetic.Spec{Sockets: 2, Memory: 2000 << 20, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 8 << 20}}
	n.Must(fakesysfs.Write(spec, n.Root))
	n.setFreeMi(500)
	records, _, err := ledger.Open(t.TempDir())
	n.Must(err)
	n.guard = New(Options{
		Period: time.Hour, HostRoot: n.Root, Host: n.Host.Host, Ledger: records, Cgroups: settledCgroups{},
		State:    state.Restore(n.Roster, records, placement.NewPlacer(spec.Machine(), &offer.Offer{Ordinary: mask.Of(0)}), false),
		Reporter: status.New("node", nil, &record.FakeRecorder{}, metrics.New()),
		Pods:     func() ([]*corev1.Pod, bool) { return n.pods, true },
	})
	n.guard.Start(t.Context())
	n.guard.isRoundNeeded(time.Now()) // The first poll reads the hugepages.
	return n
}

func (n *calmNode) setFreeMi(mi int) {
	text := fmt.Sprintf("Node 1 MemTotal: 1024000 kB\nNode 1 MemFree: %d kB\n", mi<<10)
	n.Must(os.WriteFile(filepath.Join(n.Root, "sys/devices/system/node/node1/meminfo"), []byte(text), 0o644))
}

func TestOnlyNewsOrTimeCausesARound(t *testing.T) {
	for _, test := range []struct {
		name    string
		change  func(*calmNode)
		periods int
		want    bool
	}{
		{name: "the use of memory wanders", periods: 1, change: func(n *calmNode) { n.setFreeMi(498) }},
		{name: "the use of memory grows", periods: 1, want: true, change: func(n *calmNode) { n.setFreeMi(496) }},
		{name: "a pod changes", periods: 1, want: true, change: func(n *calmNode) { n.pods = []*corev1.Pod{{}} }},
		{name: "many periods pass", periods: calmPeriods, want: true, change: func(*calmNode) {}},
		{name: "a pod is confined", periods: 1, want: true, change: func(n *calmNode) {
			n.Must(n.guard.State.SetProtection(state.Protection{PodMems: map[string]mask.Set{"a": mask.Of(0)}}))
		}},
		{name: "a claim is prepared", periods: 1, want: true, change: func(n *calmNode) {
			_, err := n.guard.Ledger.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
				return &placement.Record{ClaimRef: fakehost.Grant("a", placement.Share{}.Resources).Claim}, nil
			})
			n.Must(err)
		}},
		{name: "a hugepage is taken, within the period", want: true, change: func(n *calmNode) {
			n.Must(os.WriteFile(filepath.Join(machine.HugepagePoolDir(n.Root, 1, hugepage.Size2Mi), "free_hugepages"), []byte("1"), 0o644))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newCalmNode(t)
			test.change(n)
			if got := n.guard.isRoundNeeded(time.Now().Add(time.Duration(test.periods) * n.guard.Period)); got != test.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
