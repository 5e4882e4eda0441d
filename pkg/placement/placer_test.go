package placement

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// neighbour returns the record of a claim on the given CPUs. pod is written as
// namespace/appGroup/workload.
func neighbour(pod, cpus string, peers ...string) *Record {
	names := strings.Split(pod, "/")
	return &Record{
		Namespace: names[0], Member: &Member{AppGroup: names[1], Workload: names[2], Peers: peers},
		Shares: []Share{{CPUs: mask.MustParse(cpus), Group: names[2]}},
	}
}

func TestClaimsArePlacedNearTheirPeers(t *testing.T) {
	type claims = []*Record
	// numa0 has the caches 0-3, 4-7 and 8-11. CPU 0 is reserved, so 1-3 has the fewest CPUs.
	threeCaches := synthetic.Spec{Sockets: 2, Cores: 12, CoresPerL3: 4}
	met := func(claims, sharing int) *v1alpha1.PeerStatus {
		return &v1alpha1.PeerStatus{Claims: claims, SharingCache: sharing, Met: sharing > 0}
	}
	const redis, apart = "ns/shop/redis", "shares no L3 cache with its peers"
	for _, test := range []struct {
		name    string
		machine *synthetic.Spec
		others  claims
		cpus    int
		config  v1alpha1.ClaimConfig
		unread  bool
		noPeers bool
		want    string
		status  *v1alpha1.PeerStatus
		warning string
	}{
		{name: "the first claim leaves room for its peers", want: "4-5"},
		{name: "a claim that expects no peers takes the tightest cache", noPeers: true, want: "1-2"},
		{name: "a peer's cache is taken", others: claims{neighbour(redis, "8")}, want: "9-10", status: met(1, 1)},
		{name: "the cache of a pod that lists this one is taken", others: claims{neighbour("ns/shop/front", "8", "cart")}, want: "9-10", status: met(1, 1)},
		{name: "another workload is no peer", others: claims{neighbour("ns/shop/mail", "8")}, want: "4-5"},
		{name: "a member of another group is no peer", others: claims{neighbour("ns/bank/redis", "8", "cart")}, want: "4-5"},
		{name: "a member in another namespace is no peer", others: claims{neighbour("other/shop/redis", "8", "cart")}, want: "4-5"},
		{name: "a claim whose CPUs are offline is no peer", others: claims{neighbour(redis, "99")}, want: "4-5"},
		{name: "the cache with most peers wins", cpus: 1, others: claims{neighbour(redis, "4-6"), neighbour(redis, "8"), neighbour(redis, "9")}, want: "10", status: met(3, 2)},
		{name: "a large claim includes the peer's cache", cpus: 6, others: claims{neighbour(redis, "8")}, want: "4-7,9-10", status: met(1, 1)},
		{name: "a claim is not split to be near", others: claims{neighbour(redis, "8-10")}, want: "1-2", status: met(1, 0), warning: apart},
		{name: "another NUMA node is out of reach", others: claims{neighbour(redis, "12")}, want: "1-2", status: met(1, 0), warning: apart},
		{name: "awayFrom comes first", others: claims{neighbour(redis, "8")}, config: v1alpha1.ClaimConfig{AwayFrom: []string{"redis"}}, want: "1-2", status: met(1, 0), warning: "because awayFrom"},
		{name: "spread threads are near too", others: claims{neighbour(redis, "8")}, config: v1alpha1.ClaimConfig{Threads: v1alpha1.ThreadsSpread}, want: "9-10", status: met(1, 1)},
		{name: "a cache may span NUMA nodes", machine: &synthetic.Spec{Cores: 16, CoresPerL3: 5, NUMANodesPerSocket: 2}, others: claims{neighbour("ns/shop/mail", "1-2"), neighbour(redis, "8")}, want: "5-6", status: met(1, 1)},
		{name: "without caches a NUMA node is near enough", machine: &synthetic.Spec{Cores: 4, NoL3: true}, others: claims{neighbour(redis, "3")}, want: "1-2", status: met(1, 1)},
		{name: "an unread pod is told if it may have peers", unread: true, others: claims{neighbour(redis, "8")}, want: "1-2", warning: "not known: timeout"},
		{name: "an unread pod is not told if it can have no peers", unread: true, others: claims{neighbour("other/shop/redis", "8")}, want: "1-2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			machine := cmp.Or(test.machine, &threeCaches).Machine()
			offered, err := offer.Compute(machine, v1alpha1.NodeConfig{}, offer.Kubelet{})
			if err != nil {
				t.Fatal(err)
			}
			allocation := Allocation{
				Claim: grant.ClaimRef{Namespace: "ns"}, Grouped: test.others, Member: &Member{AppGroup: "shop", Workload: "cart", Peers: []string{"redis"}},
				Results: []Result{{Request: "main", Device: "numa0", Amounts: offer.Amounts{CPUs: cmp.Or(test.cpus, 2)}, Config: test.config}},
			}
			if test.noPeers {
				allocation.Member.Peers = nil
			}
			if test.unread {
				allocation.Member, allocation.MemberErr = nil, errors.New("timeout")
			}
			var held mask.Set
			for _, other := range test.others {
				held = held.Union(other.CPUs())
			}
			record, err := NewPlacer(machine, offered).Place(allocation, held, time.Time{})
			if err != nil {
				t.Fatal(err)
			}
			got := record.Shares[0]
			if got.CPUs.String() != test.want || !reflect.DeepEqual(got.Peers, test.status) || record.Member != allocation.Member {
				t.Errorf("got %s with %+v as %+v, want %s with %+v", got.CPUs, got.Peers, record.Member, test.want, test.status)
			}
			if (len(got.Warnings) > 0) != (test.warning != "") || !strings.Contains(fmt.Sprint(got.Warnings), test.warning) {
				t.Errorf("got the warnings %v, want %q", got.Warnings, test.warning)
			}
		})
	}
}

func TestAPairSharesACacheIfAnyHasRoomForBoth(t *testing.T) {
	// CPU 0 is reserved, so the tightest cache has 7 CPUs, and the others 8.
	machine := synthetic.Spec{Cores: 24, CoresPerL3: 8}.Machine()
	offered, err := offer.Compute(machine, v1alpha1.NodeConfig{}, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	for first := 1; first < 8; first++ {
		var held mask.Set
		var records []*Record
		for _, cpus := range []int{first, 8 - first} {
			record, err := NewPlacer(machine, offered).Place(Allocation{
				Grouped: records, Member: &Member{AppGroup: "shop", Workload: "db", Peers: []string{"db"}},
				Results: []Result{{Request: "main", Device: "numa0", Amounts: offer.Amounts{CPUs: cpus}}},
			}, held, time.Time{})
			if err != nil {
				t.Fatal(err)
			}
			held, records = held.Union(record.CPUs()), append(records, record)
		}
		if held != machine.L3Caches[1] {
			t.Errorf("claims of %d and %d CPUs got %s, want the cache %s", first, 8-first, held, machine.L3Caches[1])
		}
	}
}
