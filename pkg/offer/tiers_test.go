package offer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

type config = v1alpha1.NodeConfig

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, description string) synthetic.Spec {
	t.Helper()
	spec, err := synthetic.Parse(description)
	must(t, err)
	return spec
}

// floors returns CPU pools with floors of the given sizes. The pools are called a, b and so on.
func floors(sizes ...int64) (pools []v1alpha1.CPUPool) {
	for i, size := range sizes {
		pools = append(pools, v1alpha1.CPUPool{Name: string(rune('a' + i)), CPUsPerNUMANode: size})
	}
	return pools
}

func TestDivisionOfCPUs(t *testing.T) {
	reserve := func(cpus string) v1alpha1.Reserved { return v1alpha1.Reserved{CPUs: cpus} }
	tests := []struct {
		name, machine           string
		cfg                     config
		kubelet                 Kubelet
		want, ordinary, warning string
	}{
		{
			name: "efficiency cores have their own device and step", machine: "cores=4,threads=2,efficiencyCores=4", cfg: config{WholeCores: true},
			want: "numa0 1-3,5-7/2; numa0-efficiency 8-11/1", ordinary: "0-11",
		}, {
			name: "ordinary pods and default claims stay off isolated CPUs", machine: "cores=4,efficiencyCores=2,isolated=0,5",
			want: "numa0 2-3/1; numa0-efficiency 4/1; numa0-isolated 0,5/1", ordinary: "1-4",
		}, {
			name: "reserving only isolated CPUs keeps a core for ordinary pods", machine: "cores=4,isolated=3", cfg: config{Reserved: reserve("3")},
			want: "numa0 1-2/1", ordinary: "0-2", warning: "also reserving 0",
		}, {
			name: "isolated CPUs are the last to give way to the Node's allocatable", machine: "cores=4,isolated=1-2", kubelet: Kubelet{MilliCPU: &Budget{Allocatable: 1000}},
			want: "numa0 /1; numa0-isolated 2/1", ordinary: "0,3", warning: "also reserving 1,3",
		}, {
			name: "each cache is a device", machine: "sockets=2,cores=4,coresPerL3=2", cfg: config{L3Devices: true},
			want: "numa0 /1; numa0-l3-0 1/1; numa0-l3-1 2-3/1; numa1 /1; numa1-l3-2 4-5/1; numa1-l3-3 6-7/1", ordinary: "0-7",
		}, {
			name: "caches keep their names when others are reserved or offline", machine: "cores=8,coresPerL3=2,offline=2-4", cfg: config{L3Devices: true, Reserved: reserve("0-1")},
			want: "numa0 /1; numa0-l3-2 5/1; numa0-l3-3 6-7/1", ordinary: "0-1,5-7",
		}, {
			name: "a cache over two NUMA nodes is a device in each", machine: "cores=4,numaNodesPerSocket=2", cfg: config{L3Devices: true},
			want: "numa0 /1; numa0-l3-0 1/1; numa1 /1; numa1-l3-0 2-3/1", ordinary: "0-3",
		}, {
			name: "CPUs without a cache are still offered", machine: "cores=4,coresPerL3=0", cfg: config{L3Devices: true},
			want: "numa0 1-3/1", ordinary: "0-3", warning: "no L3 cache",
		}, {
			name: "a core with a reserved, offline or isolated sibling is not whole", machine: "cores=4,threads=2,offline=5,isolated=6", cfg: config{WholeCores: true, Reserved: reserve("0")},
			want: "numa0 3,7/2", ordinary: "0-4,7",
		}, {
			name: "strict reservation holds back a core for ordinary pods", machine: "cores=4,threads=2", cfg: config{StrictReservation: true},
			want: "numa0 2-3,6-7/1", ordinary: "1-3,5-7",
		}, {
			name: "the core that is held back is a full one", machine: "cores=4,threads=2", cfg: config{StrictReservation: true, Reserved: reserve("0")},
			want: "numa0 2-4,6-7/1", ordinary: "1-7",
		}, {
			name: "strict reservation never leaves ordinary pods without a CPU", machine: "cores=1,threads=2", cfg: config{StrictReservation: true},
			want: "numa0 /1", ordinary: "0-1", warning: "would leave ordinary pods no CPU",
		}, {
			name: "floors are the highest cores, in the config's order", machine: "cores=4,threads=2", cfg: config{Pools: floors(2, 2)},
			want: "numa0 1,5/1; numa0-pool-a 3,7/1; numa0-pool-b 2,6/1", ordinary: "0-7",
		}, {
			name: "odd floors break one core between them", machine: "cores=5,threads=2", cfg: config{Pools: floors(1, 3)},
			want: "numa0 1-2,6-7/1; numa0-pool-a 9/1; numa0-pool-b 3-4,8/1", ordinary: "0-9",
		}, {
			name: "the rest of a floor's core is not offered as a whole one", machine: "cores=4,threads=2", cfg: config{WholeCores: true, Pools: floors(1)},
			want: "numa0 1-2,5-6/2; numa0-pool-a 7/1", ordinary: "0-7",
		}, {
			name: "a floor may take a whole cache, and more", machine: "cores=6,coresPerL3=2", cfg: config{L3Devices: true, Pools: floors(3)},
			want: "numa0 /1; numa0-l3-0 1/1; numa0-l3-1 2/1; numa0-pool-a 3-5/1", ordinary: "0-5",
		}, {
			name: "a floor has no reserved, isolated or efficiency CPU", machine: "cores=4,efficiencyCores=2,isolated=2", cfg: config{Reserved: reserve("3"), Pools: floors(1)},
			want: "numa0 0/1; numa0-efficiency 4-5/1; numa0-isolated 2/1; numa0-pool-a 1/1", ordinary: "0-1,3-5",
		}, {
			name: "a small NUMA node gives what it has, and ordinary pods keep their core", machine: "sockets=2,cores=3", cfg: config{StrictReservation: true, Pools: floors(2)},
			want: "numa0 /1; numa0-pool-a 2/1; numa1 3/1; numa1-pool-a 4-5/1", ordinary: "1-5", warning: "pool a gets 1 of its 2 CPUs on NUMA node 0",
		}, {
			name: "idle time is offered where pods may run", machine: "sockets=2,cores=2,isolated=2-3", cfg: config{Reclaimed: true},
			want: "numa0 1/1; numa0-reclaimed /1; numa1 /1; numa1-isolated 2-3/1", ordinary: "0-1",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			o, err := Compute(parse(t, tt.machine).Machine(), tt.cfg, tt.kubelet)
			must(t, err)
			var devices []string
			for _, d := range o.Devices {
				devices = append(devices, fmt.Sprintf("%s %s/%d", d.Name, d.CPUs, d.Step()))
			}
			if got := strings.Join(devices, "; "); got != tt.want || o.Ordinary.String() != tt.ordinary {
				t.Errorf("got  %s, ordinary %s\nwant %s, ordinary %s", got, o.Ordinary, tt.want, tt.ordinary)
			}
			if got := strings.Join(o.Warnings, "\n"); !strings.Contains(got, tt.warning) || (got == "") != (tt.warning == "") {
				t.Errorf("warnings = %q, want %q", got, tt.warning)
			}
		})
	}
}

func TestFarMemoryAndMemorylessNodesJoinOnTheNearestFullNode(t *testing.T) {
	m := parse(t, "sockets=2,cores=2,numaNodesPerSocket=2,memoryOnlyNodes=3,numaNodeIDs=0,8,16,24,250-252,memoryless=24").Machine()
	o, err := Compute(m, config{FarMemory: v1alpha1.FarMemory{NUMANodes: "251"}, Reserved: v1alpha1.Reserved{Memory: new(q("3Gi"))}}, Kubelet{})
	must(t, err)
	const want = "numa0@0  3072Mi+0Mi; numa8@8 1 3072Mi+0Mi; numa16@16 2 3072Mi+0Mi; numa24@16 3 0Mi+0Mi; numa251@8  4096Mi+0Mi; always 250,252"
	if far, _ := o.Device("numa251"); summary(o) != want || far.Tier != v1alpha1.TierFarMemory {
		t.Errorf("got  %s, in tier %q\nwant %s", summary(o), far.Tier, want)
	}
}

func TestDozensOfAcceleratorNodesAreReachableButNotOffered(t *testing.T) {
	o, err := Compute(parse(t, "sockets=2,cores=4,memoryOnlyNodes=254").Machine(), config{}, Kubelet{})
	must(t, err)
	if len(o.Devices) != 2 || o.AlwaysMems != mask.Range(2, 255) {
		t.Errorf("got %s", summary(o))
	}
}

func TestProvisioning(t *testing.T) {
	spec := parse(t, "sockets=3,memoryless=2,memoryOnlyNodes=1,hugepages2Mi=64Mi")
	m := spec.Machine()
	cfg := config{Hugepages: []v1alpha1.HugepagePool{{Size: "2Mi", NUMANodes: "1"}, {Size: "1Gi", Pages: 2}}}
	pools, err := HugepagePools(m, cfg)
	must(t, err)
	if want := []HugepagePool{{0, hugepage.Size1Gi, 2}, {1, hugepage.Size1Gi, 2}, {1, hugepage.Size2Mi, 0}}; !cmp.Equal(pools, want) {
		t.Errorf("pools = %v, want %v", pools, want)
	}
	after, err := Provisioned(m, cfg)
	must(t, err)
	if got := fmt.Sprint(after.NUMANodes[0].Hugepages, after.NUMANodes[1].Hugepages); got != "map[2Mi:67108864 1Gi:2147483648] map[1Gi:2147483648]" {
		t.Errorf("provisioned pools = %s", got)
	}
	if fmt.Sprint(m) != fmt.Sprint(spec.Machine()) {
		t.Error("Provisioned changed the machine")
	}
}

func TestAConfigThatDoesNotSuitTheMachineNamesTheField(t *testing.T) {
	type pools = []v1alpha1.HugepagePool
	for want, cfg := range map[string]config{
		"hugepages[0].numaNodes: this machine has no NUMA node 2": {Hugepages: pools{{Size: "2Mi", NUMANodes: "1-2"}}},
		"hugepages[0].size: this kernel has no 64Ki pages":        {Hugepages: pools{{Size: "64Ki"}}},
		"hugepages[1]: an earlier entry sets the 2Mi pool":        {Hugepages: pools{{Size: "2Mi"}, {Size: "2Mi", NUMANodes: "1"}}},
		"NUMA node 0 would take 5Gi, but it has 4Gi":              {Hugepages: pools{{Size: "1Gi", Pages: 3}, {Size: "2Mi", Pages: 1024}}},
		"farMemory.numaNodes: this machine has no NUMA node 4":    {FarMemory: v1alpha1.FarMemory{NUMANodes: "4"}},
		"pools[0].numaNodes: this machine has no NUMA node 2":     {Pools: []v1alpha1.CPUPool{{Name: "a", CPUsPerNUMANode: 1, NUMANodes: "2"}}},
		"roles[1].numaNodes: NUMA node 1 has an earlier role":     {Roles: []v1alpha1.Role{{Name: "a", NUMANodes: "0-1"}, {Name: "b", NUMANodes: "1"}}},
		"farMemory.numaNodes: NUMA node 1 has CPUs":               {FarMemory: v1alpha1.FarMemory{NUMANodes: "1"}},
	} {
		if _, err := Compute(twoNodes.Machine(), cfg, Kubelet{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}

func TestTableShowsEachDeduction(t *testing.T) {
	m := parse(t, "cores=4,threads=2,memoryOnlyNodes=1,memory=8Gi,hugepages1Gi=1Gi").Machine()
	_, accounts, err := Explain(m, config{WholeCores: true, Reserved: v1alpha1.Reserved{CPUs: "0"}, Pools: floors(2)}, Kubelet{})
	must(t, err)
	const want = `NUMA NODE  RESOURCE      CAPACITY  ALLOCATABLE  DEDUCTIONS
0          cpu           8         4            1 config (0)
                                                1 incomplete cores (4)
                                                2 pool a (3,7)
0          memory        4Gi       2.9Gi        1Gi hugepage pools
                                                100Mi kubelet
0          hugepages1Gi  1Gi       1Gi          none
1          memory        4Gi       0            1Gi hugepage pools
                                                3Gi not in farMemory
1          hugepages1Gi  1Gi       0            1Gi not in farMemory
`
	if diff := cmp.Diff(want, accounts.Table()); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}
