package offer

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestOrderOfDevices(t *testing.T) {
	const spread = v1alpha1.NUMAPreferenceSpread
	type held = map[string]Amounts
	for _, test := range []struct {
		name     string
		cfg      config
		headroom map[int]int64
		held     held
		want     string
	}{
		{name: "Pack keeps the ids' order", held: held{"numa0": {CPUs: 4}}, want: "0 1"},
		{name: "the least held comes first", cfg: config{NUMAPreference: spread}, held: held{"numa1": {CPUs: 1}}, want: "0 1"},
		{name: "then the least memory", cfg: config{NUMAPreference: spread}, held: held{"numa0": {CPUs: 1}, "numa1": {CPUs: 1, Memory: 1}}, want: "0 1"},
		{name: "then the most free", cfg: config{NUMAPreference: spread}, want: "1 0"},
		{name: "memory follows the caches of its NUMA node", cfg: config{NUMAPreference: spread, L3Devices: true},
			held: held{"numa0": {Memory: 1}, "numa1-l3-1": {CPUs: 1}}, want: "0 0-l3-0 1 1-l3-1"},
		{name: "a pool goes by its own claims", cfg: config{NUMAPreference: spread, Pools: floors(2)},
			held: held{"numa0": {CPUs: 2}, "numa1-pool-a": {MilliCPU: 100}}, want: "1 0-pool-a 0 1-pool-a"},
		{name: "the most idle time comes first under Pack too", cfg: config{Reclaimed: true},
			headroom: map[int]int64{0: 600, 1: 1900}, held: held{"numa1-reclaimed": {MilliCPU: 1000}}, want: "0 1-reclaimed 1 0-reclaimed"},
		{name: "claimed idle time does not count", cfg: config{Reclaimed: true},
			headroom: map[int]int64{0: 600, 1: 1900}, held: held{"numa1-reclaimed": {MilliCPU: 1500}}, want: "0 0-reclaimed 1 1-reclaimed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			o, err := Compute(parse(t, "sockets=2,cores=4,threads=2").Machine(), test.cfg, Kubelet{})
			must(t, err)
			var names []string
			for _, device := range o.WithHeadroom(test.headroom).Ordered(test.held).Devices {
				names = append(names, strings.TrimPrefix(device.Name, "numa"))
			}
			if got := strings.Join(names, " "); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
