package slices

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

func TestFractionsPassThroughTheScheduler(t *testing.T) {
	offered := offerOf(t, synthetic.Spec{Sockets: 2, Cores: 4}, shared)
	for _, tt := range []struct{ name, class, cpus, want string }{
		{"up to the overcommit", "web.pool", "250m 2750m", "numa1-pool-web:250 numa1-pool-web:2750"},
		{"and no further", "web.pool", "251m 2750m", ""},
		{"less than a thousandth rounds up", "web.pool", "1u", "numa1-pool-web:1"},
		{"an idle machine offers all of its time", "reclaimed", "4 1500m", "numa0-reclaimed:4000 numa1-reclaimed:1500"},
		{"a role has exclusive CPUs only", "storage.role", "1500m", "numa1:0"},
		{"and only those of its NUMA nodes", "storage.role", "3", ""},
	} {
		var wants []requests
		for cpus := range strings.FieldsSeq(tt.cpus) {
			wants = append(wants, requests{"cpu": q(cpus)})
		}
		var got []string
		for _, result := range allocate(t, offered, tt.class+".dra.numa", wants...) {
			amounts, err := offer.Consumed(result)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(result.Device, ":", amounts.MilliCPU))
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAPoolIsChargedItsFloorAndIdleTimeNothing(t *testing.T) {
	var got []string
	for _, d := range List("node", offerOf(t, synthetic.Spec{Sockets: 2, Cores: 4}, shared)).Items[0].Spec.Devices {
		if cpu, mapped := d.NodeAllocatableResources[corev1.ResourceCPU]; mapped {
			got = append(got, fmt.Sprint(d.Name, ":", cpu.Mapping.CapacityMultiplier))
		}
	}
	if want := "numa0:1 numa1:1 numa1-pool-web:666666u"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
