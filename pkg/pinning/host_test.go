package pinning_test

import (
	"os"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

type files = fakehost.Files

// Whether the made-up kernel can make a container a partition.
const (
	withPartitions    = true
	withoutPartitions = false
)

// Of the node's eight CPUs, claims hold 2-5.
var (
	node = desired.NodeState{Online: mask.Range(0, 7), Unclaimed: mask.MustParse("0-1,6-7")}

	cpus23    = fakehost.Grant("cpus23", grant.Resources{CPUs: mask.Of(2, 3)})
	cpus45    = fakehost.Grant("cpus45", grant.Resources{CPUs: mask.Of(4, 5)})
	memory    = fakehost.Grant("memory", grant.Resources{Mems: mask.Of(1), Memory: 1 << 30})
	hugepages = fakehost.Grant("hugepages", grant.Resources{Mems: mask.Of(1), Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}})
	reclaimed = fakehost.Grant("reclaimed", grant.Resources{Fractions: []grant.Fraction{{Reclaimed: true, MilliCPU: 1000, CPUs: mask.Range(0, 3)}}})
)

// host is a made-up machine in the state of node, with the pods "a" and "b".
type host struct {
	*fakehost.Host
	t *testing.T
}

func newHost(t *testing.T, partitions bool) host {
	t.Helper()
	h := host{fakehost.New(t, partitions), t}
	h.Must(h.Roster.SetNodeState(node))
	h.AddPod("a")
	h.AddPod("b")
	return h
}

// changeNode stores a changed copy of node in the roster, and returns the copy.
func (h host) changeNode(change func(*desired.NodeState)) desired.NodeState {
	changed := node
	change(&changed)
	h.Must(h.Roster.SetNodeState(changed))
	return changed
}

func protectMemory(n *desired.NodeState) {
	n.PodMems, n.AllMems = map[string]mask.Set{"a": mask.Of(0), "b": mask.Of(0)}, mask.Of(0, 1)
}

func squeeze(n *desired.NodeState) { n.Rations = map[int]int64{0: 250} }

func (h host) sync(podUID string) pinning.Outcome {
	h.t.Helper()
	outcome, err := h.Sync(h.t.Context(), fakehost.Pod(podUID))
	h.Must(err)
	return outcome
}

// ignoreWrites makes a file accept every write and stay empty, as if the kernel refused the value.
func (h host) ignoreWrites(name string) {
	h.Remove(name)
	h.Must(os.Symlink(os.DevNull, h.Path(name)))
}

// lock holds the roster's lock until the test ends.
func (h host) lock() {
	unlock, err := h.Roster.Lock(h.t.Context())
	h.Must(err)
	h.t.Cleanup(unlock)
}

func (h host) expectEntries(podUIDs ...string) {
	h.t.Helper()
	if got, err := h.Roster.PodUIDs(); err != nil || !slices.Equal(got, podUIDs) {
		h.t.Errorf("the roster has entries for %q (error %v), want %q", got, err, podUIDs)
	}
}

func (h host) expectOwner(claimUID, podUID string) {
	h.t.Helper()
	if got, err := h.Roster.Owner(claimUID); err != nil || got != podUID {
		h.t.Errorf("the owner of %s is %q (error %v), want %q", claimUID, got, err, podUID)
	}
}

// setHugetlb gives the pod "a" the kubelet's hugetlb limit, of which its containers without claims request the given bytes.
func (h host) setHugetlb(limit string, unclaimed int64) {
	h.Write(files{"poda/hugetlb.2MB.max": limit, "poda/hugetlb.2MB.rsvd.max": limit})
	h.changeNode(func(n *desired.NodeState) {
		n.UnclaimedHugepages = map[string]hugepage.Amounts{"a": {hugepage.Size2Mi: unclaimed}}
	})
}
