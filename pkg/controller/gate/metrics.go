package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	managermetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/dranuma/dranuma/pkg/network/steer"
)

type metrics struct {
	gated    prometheus.Gauge
	releases *prometheus.CounterVec
	held     prometheus.Histogram
	errors   prometheus.Counter
	links    *prometheus.GaugeVec
}

func newMetrics() *metrics {
	with := promauto.With(managermetrics.Registry)
	m := &metrics{
		gated: with.NewGauge(prometheus.GaugeOpts{
			Name: "dranuma_network_gated_pods", Help: "Pods of AppGroups that wait for their release.",
		}),
		releases: with.NewCounterVec(prometheus.CounterOpts{
			Name: "dranuma_network_releases_total", Help: "Released pods, by the reason of their Event.",
		}, []string{"reason"}),
		held: with.NewHistogram(prometheus.HistogramOpts{
			Name: "dranuma_network_gate_duration_seconds", Help: "Time from a pod's creation to its release.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 9),
		}),
		errors: with.NewCounter(prometheus.CounterOpts{
			Name: "dranuma_network_errors_total", Help: "Failures to release a pod or to write a status.",
		}),
		links: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "dranuma_network_link_bandwidth_left",
			Help: "What AppGroups have left of a limited link that they use. Negative if it is overdrawn.",
		}, []string{"topology_namespace", "scope", "from", "to"}),
	}
	for _, r := range reasons {
		m.releases.WithLabelValues(string(r))
	}
	return m
}

// setLinks updates the gauge that shows how much bandwidth is left on each [cost.Link] between zones or regions. A link
// has a series in the gauge only if it has a bandwidth limit and an AppGroup uses it.
func (m *metrics) setLinks(s *snapshot) {
	cluster := steer.NewCluster(s.nodes, nil)
	usages := map[*topology]steer.Usage{}
	for key := range s.groups {
		if t := s.limitingTopology(key); t != nil && usages[t] == nil {
			usages[t] = s.usage(t, cluster, nil)
		}
	}
	m.links.Reset()
	for t, usage := range usages {
		for link, used := range usage {
			if entry := t.table.Lookup(link); entry.Limited {
				m.links.WithLabelValues(t.Namespace, string(link.Scope), link.From, link.To).Set(float64(entry.Bandwidth - used))
			}
		}
	}
}
