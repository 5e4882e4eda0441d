package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

var (
	claimsDesc = prometheus.NewDesc("dranuma_prepared_claims",
		"Claims that are prepared on this node.", nil, nil)
	allocatableDesc = prometheus.NewDesc("dranuma_device_allocatable",
		"What a device offers, in CPUs or bytes.", []string{"device", "resource"}, nil)
	heldDesc = prometheus.NewDesc("dranuma_device_held",
		"What prepared claims hold of a device, in CPUs or bytes.", []string{"device", "resource"}, nil)
)

// Usage is a Prometheus collector of how much each device offers, and how much of that the prepared claims hold. It
// reads State and Ledger at every scrape and keeps no counts of its own, so it always agrees with the ledger.
type Usage struct {
	State  *state.Store
	Ledger *ledger.Ledger
}

// Describe implements [prometheus.Collector].
func (u Usage) Describe(out chan<- *prometheus.Desc) {
	out <- claimsDesc
	out <- allocatableDesc
	out <- heldDesc
}

// Collect implements [prometheus.Collector].
func (u Usage) Collect(out chan<- prometheus.Metric) {
	records := u.Ledger.Records()
	out <- prometheus.MustNewConstMetric(claimsDesc, prometheus.GaugeValue, float64(len(records)))

	held := map[string]grant.Resources{}
	for _, record := range records {
		for _, share := range record.Shares {
			held[share.Device] = held[share.Device].Plus(share.Resources)
		}
	}
	for _, device := range u.State.Placer().Offer.Devices {
		gauges := func(resource string, offered, held float64) {
			if offered > 0 || held > 0 {
				out <- prometheus.MustNewConstMetric(allocatableDesc, prometheus.GaugeValue, offered, device.Name, resource)
				out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, held, device.Name, resource)
			}
		}
		used := held[device.Name]
		usedCPUs := float64(used.CPUs.Len()) + float64(used.Pooled()+used.Reclaimed())/1000
		gauges("cpu", float64(device.MilliCPU())/1000, usedCPUs)
		gauges("memory", float64(device.Memory), float64(used.Memory))
		for size := range device.Hugepages.Plus(used.Hugepages) {
			gauges("hugepages"+size.String(), float64(device.Hugepages[size]), float64(used.Hugepages[size]))
		}
	}
}
