package offer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

func TestWithheldCPUsGoToNoPod(t *testing.T) {
	const named = "/rt has them"
	reserved := v1alpha1.Reserved{CPUs: "0-1,4-5"}
	// Siblings are n and n+4.
	for _, test := range []struct {
		name, withheld, isolated string
		config                   config
		allocatable              int64
		want                     string
		warnings                 []string
	}{
		{name: "they leave the device and the ordinary pods", withheld: "2-3", want: "1,5-7; reserved 0,4; ordinary 0-1,4-7", warnings: []string{named}},
		{name: "a whole core goes with one thread", withheld: "3", config: config{WholeCores: true}, want: "1-2,5-6; reserved 0,4; ordinary 0-2,4-7", warnings: []string{named}},
		{name: "reserved ones cost nothing more", withheld: "0,4", config: config{Reserved: reserved}, want: "2-3,6-7; reserved 1,5; ordinary 1-3,5-7"},
		{name: "ordinary pods get another core", withheld: "0,4", want: "2-3,6-7; reserved 1,5; ordinary 1-3,5-7", warnings: []string{named, "also reserving 1,5"}},
		{name: "a strict reservation costs nothing more", withheld: "0,4", config: config{StrictReservation: true}, want: "2-3,6-7; reserved ; ordinary 1-3,5-7"},
		{name: "the core of a strict reservation is a usable one", withheld: "1,5", config: config{StrictReservation: true}, want: "3,7; reserved 0,4; ordinary 2-3,6-7", warnings: []string{named}},
		{
			name: "a strict reservation yields if the rest is withheld", withheld: "1-3,5-7", config: config{StrictReservation: true},
			want: "; reserved 0,4; ordinary 0,4", warnings: []string{named, "they may use the reserved ones"},
		}, {
			name: "node agents that lose their CPUs are reported", withheld: "0,4", config: config{StrictReservation: true, NodeAgents: []v1alpha1.NodeAgent{{Namespace: "ns"}}},
			want: "2-3,6-7; reserved ; ordinary 1-3,5-7", warnings: []string{named, "node agents"},
		},
		{name: "they count toward the Node's reservation", withheld: "3,7", config: config{Reserved: v1alpha1.Reserved{CPUs: "0,4"}}, allocatable: 4000, want: "1-2,5-6; reserved 0,4; ordinary 0-2,4-6", warnings: []string{named}},
		{name: "a floor moves", withheld: "3,7", config: config{Pools: []v1alpha1.CPUPool{{Name: "a", CPUsPerNUMANode: 2}}}, want: "1,5 2,6; reserved 0,4; ordinary 0-2,4-6", warnings: []string{named}},
		{name: "their idle time is not offered", withheld: "3,7", config: config{Reclaimed: true}, want: "1-2,5-6 6000m; reserved 0,4; ordinary 0-2,4-6", warnings: []string{named}},
		{name: "ordinary pods get an isolated core if no other is left", withheld: "0-1,4-5", isolated: "2-3,6-7", want: " 3,7; reserved 2,6; ordinary 2,6", warnings: []string{named, "also reserving 2,6"}},
		{name: "all of them is no error", withheld: "0-7", want: "; reserved ; ordinary 0-7", warnings: []string{named}},
		{name: "offline ones are ignored", withheld: "9", want: "1-3,5-7; reserved 0,4; ordinary 0-7"},
	} {
		t.Run(test.name, func(t *testing.T) {
			kubelet := Kubelet{Withheld: Withholdings{{CPUs: mask.MustParse(test.withheld), Cause: named}}}
			if test.allocatable > 0 {
				kubelet.MilliCPU = &Budget{Reserved: 8000 - test.allocatable, Allocatable: test.allocatable}
			}
			m := synthetic.Spec{Cores: 4, Threads: 2, Isolated: mask.MustParse(test.isolated)}.Machine()
			o, err := Compute(m, test.config, kubelet)
			must(t, err)
			var devices []string
			for _, d := range o.Devices {
				if d.Headroom > 0 {
					devices = append(devices, fmt.Sprintf("%dm", d.Headroom))
				} else {
					devices = append(devices, d.CPUs.String())
				}
			}
			if got := fmt.Sprintf("%s; reserved %s; ordinary %s", strings.Join(devices, " "), o.Reserved, o.Ordinary); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			if len(o.Warnings) != len(test.warnings) {
				t.Fatalf("warnings = %q, want %q", o.Warnings, test.warnings)
			}
			for _, want := range test.warnings {
				if !strings.Contains(strings.Join(o.Warnings, "\n"), want) {
					t.Errorf("warnings = %q, want %q", o.Warnings, want)
				}
			}
		})
	}
}
