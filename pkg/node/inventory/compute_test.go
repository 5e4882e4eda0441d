package inventory

import (
	"fmt"
	"testing"

	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

func TestComputeOffers(t *testing.T) {
	pages := func(n int64) hugepage.Amounts { return hugepage.Amounts{hugepage.Size2Mi: n * int64(hugepage.Size2Mi)} }
	const reserve = "reserved: {memory: 2Gi, memoryPerNUMANode: {0: 2Gi}}\n"
	for _, tc := range []struct {
		name    string
		pool    int64
		config  string
		kubelet offer.Kubelet
		// want has "memory in Mi/pages" for each NUMA node. It is empty if an error is expected.
		want string
	}{
		{name: "memory that a pool is to take is not offered", config: reserve + "hugepages: [{size: 2Mi, pages: 512}]", want: "1024/0 3072/0 "},
		{name: "pages that a pool is to lose are not offered", pool: 512, config: reserve + "hugepages: [{size: 2Mi, pages: 64}]", want: "1024/64 3072/64 "},
		{name: "a pool that would take reserved memory is refused beforehand", config: reserve + "hugepages: [{size: 2Mi, pages: 1536}]"},
		{name: "a pool that has taken reserved memory can be shrunk", pool: 1536, config: reserve + "hugepages: [{size: 2Mi, pages: 64}]", want: "0/64 0/64 "},
		{
			name: "a pool that grows takes no pages from another", pool: 100, config: reserve, want: "1848/100 3896/0 ",
			kubelet: offer.Kubelet{Hugepages: pages(100), CountedHugepages: map[int]hugepage.Amounts{0: pages(100)}},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cfg, err := config.DecodeNode([]byte("apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\n" + tc.config))
			if err != nil {
				t.Fatal(err)
			}
			spec := synthetic.Spec{Sockets: 2, Cores: 2, Threads: 1, CoresPerL3: 2, NUMANodesPerSocket: 1, Memory: 8 << 30, Hugepages: pages(tc.pool)}
			target := target{machine: spec.Machine(), config: cfg}
			var got string
			if err = target.computeOffers(tc.kubelet); err == nil {
				for _, d := range target.offer.Devices {
					got += fmt.Sprintf("%d/%d ", d.Memory>>20, d.Hugepages[hugepage.Size2Mi]>>21)
				}
			}
			if got != tc.want {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}
