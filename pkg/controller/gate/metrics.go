package gate

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/dranuma/dranuma/pkg/network/steer"
)

type metrics struct {
	gated    prometheus.Gauge
	releases *prometheus.CounterVec
	held     prometheus.Histogram
	errors   prometheus.Counter
	links    *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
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
			Name: "dranuma_network_link_bandwidth_left", Help: "What AppGroups have left of a limited link that they use. Negative if it is overdrawn.",
		}, []string{"topology_namespace", "scope", "from", "to"}),
	}
	for _, r := range reasons {
		m.releases.WithLabelValues(string(r))
	}
	return m
}

func (m *metrics) setLinks(w *world) {
	cluster := steer.NewCluster(w.nodes, nil)
	usages := map[*topology]steer.Usage{}
	for key := range w.groups {
		if t := w.meter(key); t != nil && usages[t] == nil {
			usages[t] = w.usage(t, cluster, nil)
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
