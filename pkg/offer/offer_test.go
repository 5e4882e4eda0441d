package offer

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

var q = resource.MustParse

// twoNodes has 4096Mi and 64Mi of hugepages in each node. Siblings are n and n+8.
var twoNodes = synthetic.Spec{Sockets: 2, Cores: 4, Threads: 2, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20}}

// kubeletWith returns the kubelet of twoNodes, given its Node's allocatable amounts.
func kubeletWith(cpu, memory, hugepages string) Kubelet {
	return KubeletOf(&corev1.Node{Status: corev1.NodeStatus{
		Capacity:    corev1.ResourceList{"cpu": q("16"), "memory": q("8320Mi"), "hugepages-2Mi": q("128Mi")},
		Allocatable: corev1.ResourceList{"cpu": q(cpu), "memory": q(memory), "hugepages-2Mi": q(hugepages)},
	}})
}

func summary(o *Offer) string {
	var parts []string
	for _, d := range o.Devices {
		parts = append(parts, fmt.Sprintf("%s@%d %s %dMi+%dMi", d.Name, d.HomeNode, d.CPUs, d.Memory>>20, d.Hugepages.Total()>>20))
	}
	if !o.AlwaysMems.IsZero() {
		parts = append(parts, "always "+o.AlwaysMems.String())
	}
	return strings.Join(parts, "; ")
}

func TestCompute(t *testing.T) {
	type perNode = map[int]resource.Quantity
	type pages = v1alpha1.HugepageAmounts
	tests := []struct {
		name     string
		edit     func(*machine.Machine)
		reserved v1alpha1.Reserved
		kubelet  Kubelet
		want     string
		warning  string
		wantErr  string
	}{
		{
			name: "an unknown kubelet keeps one core and its eviction threshold",
			want: "numa0@0 1-3,9-11 4046Mi+64Mi; numa1@1 4-7,12-15 4046Mi+64Mi",
		}, {
			name: "the kubelet's reservation rounds up to whole cores", kubelet: kubeletWith("13500m", "7Gi", "128Mi"),
			want: "numa0@0 2-3,10-11 3584Mi+64Mi; numa1@1 4-7,12-15 3584Mi+64Mi",
		}, {
			name: "the config replaces the defaults", reserved: v1alpha1.Reserved{CPUs: "7", Memory: new(q("0"))},
			want: "numa0@0 0-3,8-11 4096Mi+64Mi; numa1@1 4-6,12-15 4096Mi+64Mi",
		}, {
			name: "what single nodes leave of the total comes from the others", reserved: v1alpha1.Reserved{Memory: new(q("3Gi")), MemoryPerNUMANode: perNode{1: q("1Gi")}},
			want: "numa0@0 1-3,9-11 2048Mi+64Mi; numa1@1 4-7,12-15 3072Mi+64Mi",
		}, {
			name: "too few listed CPUs are topped up", reserved: v1alpha1.Reserved{CPUs: "7"}, kubelet: kubeletWith("14", "8Gi", "128Mi"),
			want: "numa0@0 1-3,9-11 4096Mi+64Mi; numa1@1 4-6,12-15 4096Mi+64Mi", warning: "also reserving 0,8",
		}, {
			name: "too little listed memory is topped up", reserved: v1alpha1.Reserved{Memory: new(q("1Gi"))}, kubelet: kubeletWith("16", "6Gi", "128Mi"),
			want: "numa0@0 1-3,9-11 3072Mi+64Mi; numa1@1 4-7,12-15 3072Mi+64Mi", warning: "reserving 1Gi more",
		}, {
			name: "hugepages stay within the Node's", kubelet: kubeletWith("16", "8Gi", "64Mi"),
			want: "numa0@0 1-3,9-11 4096Mi+32Mi; numa1@1 4-7,12-15 4096Mi+32Mi", warning: "only 32 of 64",
		}, {
			name: "isolated CPUs are neither in the default device nor the reserved core", edit: func(m *machine.Machine) { m.Isolated = mask.Of(0, 8) },
			want: "numa0@0 2-3,10-11 4046Mi+64Mi; numa0-isolated@0 0,8 0Mi+0Mi; numa1@1 4-7,12-15 4046Mi+64Mi",
		}, {
			name: "a node without memory offers its CPUs", edit: func(m *machine.Machine) { m.NUMANodes[1].Memory, m.NUMANodes[1].Hugepages = 0, nil },
			want: "numa0@0 1-3,9-11 3996Mi+64Mi; numa1@0 4-7,12-15 0Mi+0Mi",
		}, {
			name: "memory without CPUs is reachable but not offered",
			edit: func(m *machine.Machine) {
				m.NUMANodes = append(m.NUMANodes, machine.NUMANode{ID: 250, Memory: 1 << 34})
			},
			want: "numa0@0 1-3,9-11 4046Mi+64Mi; numa1@1 4-7,12-15 4046Mi+64Mi; always 250",
		}, {
			name: "an offline reserved CPU is no error", edit: func(m *machine.Machine) { m.Offline = mask.Of(16) }, reserved: v1alpha1.Reserved{CPUs: "16"},
			want: "numa0@0 1-3,9-11 4046Mi+64Mi; numa1@1 4-7,12-15 4046Mi+64Mi", warning: "offline",
		}, {
			name: "a grown pool is capped, and its memory is gone at once", kubelet: kubeletWith("16", "8Gi", "128Mi"),
			edit: func(m *machine.Machine) { m.NUMANodes[0].Hugepages[hugepage.Size2Mi] = 1088 << 20 },
			want: "numa0@0 1-3,9-11 3072Mi+64Mi; numa1@1 4-7,12-15 4096Mi+64Mi", warning: "only 64 of 576",
		}, {
			name: "a page size that the Node does not list is not offered", kubelet: kubeletWith("16", "8Gi", "128Mi"),
			edit: func(m *machine.Machine) { m.NUMANodes[1].Hugepages[hugepage.Size1Gi] = 1 << 30 },
			want: "numa0@0 1-3,9-11 4096Mi+64Mi; numa1@1 4-7,12-15 3072Mi+64Mi", warning: "only 0 of 1 1Gi",
		}, {
			name: "reserved hugepages are shared out as memory is", reserved: v1alpha1.Reserved{Hugepages: pages{"2Mi": q("40Mi")}, HugepagesPerNUMANode: map[int]pages{1: {"2Mi": q("8Mi")}}},
			want: "numa0@0 1-3,9-11 4046Mi+32Mi; numa1@1 4-7,12-15 4046Mi+56Mi",
		}, {
			name: "pools that are smaller than their reservation offer nothing", reserved: v1alpha1.Reserved{Hugepages: pages{"2Mi": q("1Gi")}},
			want: "numa0@0 1-3,9-11 4046Mi+0Mi; numa1@1 4-7,12-15 4046Mi+0Mi", warning: "1Gi is more than the 128Mi",
		}, {
			name: "one pool that is too small takes nothing from another", reserved: v1alpha1.Reserved{HugepagesPerNUMANode: map[int]pages{0: {"2Mi": q("1Gi")}}},
			want: "numa0@0 1-3,9-11 4046Mi+0Mi; numa1@1 4-7,12-15 4046Mi+64Mi", warning: "1Gi is more than the 64Mi",
		}, {
			name: "the kubelet's reservedSystemCPUs are followed", kubelet: Kubelet{ReservedCPUs: mask.Of(3, 7)},
			want: "numa0@0 0-2,8-11 4046Mi+64Mi; numa1@1 4-6,12-15 4046Mi+64Mi",
		}, {
			name: "the config wins over reservedSystemCPUs", kubelet: Kubelet{ReservedCPUs: mask.Of(3, 7)}, reserved: v1alpha1.Reserved{CPUs: "7"},
			want: "numa0@0 0-3,8-11 4046Mi+64Mi; numa1@1 4-6,12-15 4046Mi+64Mi", warning: "leaves out CPUs 3",
		},
		{name: "an unknown page size", reserved: v1alpha1.Reserved{Hugepages: pages{"32Mi": q("32Mi")}}, wantErr: "reserved.hugepages: this kernel has no 32Mi pages"},
		{name: "hugepages of an unknown node", reserved: v1alpha1.Reserved{HugepagesPerNUMANode: map[int]pages{2: {"2Mi": q("2Mi")}}}, wantErr: "no NUMA node 2"},
		{name: "an unknown CPU", reserved: v1alpha1.Reserved{CPUs: "0,99"}, wantErr: "reserved.cpus: this machine has no CPU 99"},
		{name: "an unknown node", reserved: v1alpha1.Reserved{MemoryPerNUMANode: perNode{2: q("1Gi")}}, wantErr: "no NUMA node 2"},
		{name: "more memory than there is", reserved: v1alpha1.Reserved{Memory: new(q("9Gi"))}, wantErr: "9Gi is more than the 8Gi"},
		{name: "more memory than a node has", reserved: v1alpha1.Reserved{MemoryPerNUMANode: perNode{0: q("5Gi")}}, wantErr: "5Gi is more than the 4Gi"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m := twoNodes.Machine()
			if tt.edit != nil {
				tt.edit(m)
			}
			o, err := Compute(m, v1alpha1.NodeConfig{Reserved: tt.reserved}, tt.kubelet)
			if err != nil || tt.wantErr != "" {
				if tt.wantErr == "" || err == nil || !strings.Contains(err.Error(), tt.wantErr) {
					t.Fatalf("error = %v, want %q", err, tt.wantErr)
				}
				return
			}
			if got := summary(o); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
			if got := strings.Join(o.Warnings, "\n"); !strings.Contains(got, tt.warning) || (got == "") != (tt.warning == "") {
				t.Errorf("warnings = %q, want %q", got, tt.warning)
			}
		})
	}
}
