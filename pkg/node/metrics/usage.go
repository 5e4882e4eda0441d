package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
)

var (
	claimsDesc = prometheus.NewDesc("dranuma_prepared_claims",
		"Claims that are prepared on this node.", nil, nil)
	allocatableDesc = prometheus.NewDesc("dranuma_device_allocatable",
		"What a device offers, in CPUs or bytes.", []string{"device", "resource"}, nil)
	heldDesc = prometheus.NewDesc("dranuma_device_held",
		"What prepared claims hold of a device, in CPUs or bytes.", []string{"device", "resource"}, nil)
)

// Usage is a collector of what is offered and held. It asks at each scrape, so
// it cannot fall out of step with the ledger.
type Usage struct {
	Offer  func() *allocatable.Offer
	Claims func() []*ledger.Claim
}

// Describe implements [prometheus.Collector].
func (u Usage) Describe(out chan<- *prometheus.Desc) {
	out <- claimsDesc
	out <- allocatableDesc
	out <- heldDesc
}

// Collect implements [prometheus.Collector].
func (u Usage) Collect(out chan<- prometheus.Metric) {
	claims := u.Claims()
	out <- prometheus.MustNewConstMetric(claimsDesc, prometheus.GaugeValue, float64(len(claims)))

	held := map[string]grant.Resources{}
	for _, claim := range claims {
		for i := range claim.Shares {
			share := &claim.Shares[i]
			held[share.Device] = held[share.Device].Plus(share.Resources)
		}
	}
	for _, device := range u.Offer().Devices {
		gauges := func(resource string, offered, held float64) {
			if offered > 0 || held > 0 {
				out <- prometheus.MustNewConstMetric(allocatableDesc, prometheus.GaugeValue, offered, device.Name, resource)
				out <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, held, device.Name, resource)
			}
		}
		used := held[device.Name]
		gauges("cpu", float64(device.MilliCPU())/1000, float64(used.CPUs.Len())+float64(used.Pooled()+used.Reclaimed())/1000)
		gauges("memory", float64(device.Memory), float64(used.Memory))
		for size := range device.Hugepages.Plus(used.Hugepages) {
			gauges("hugepages"+size.String(), float64(device.Hugepages[size]), float64(used.Hugepages[size]))
		}
	}
}
