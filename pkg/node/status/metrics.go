package status

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

var degradedDesc = prometheus.NewDesc("dranuma_degraded_claims",
	"Prepared claims that have a warning which makes them Degraded, by reason.", []string{"reason"}, nil)

// Describe implements [prometheus.Collector].
func (r *Reporter) Describe(out chan<- *prometheus.Desc) { out <- degradedDesc }

// Collect implements [prometheus.Collector]. It counts the warnings of the tracked claims at every scrape.
func (r *Reporter) Collect(out chan<- prometheus.Metric) {
	// These two series are always there, so that a dashboard can tell "none" from "not scraped".
	counts := map[v1alpha1.Reason]int{v1alpha1.ReasonHugepagesAtRisk: 0, v1alpha1.ReasonMemoryAtRisk: 0}
	r.mu.Lock()
	for _, state := range r.claims {
		reasons := map[v1alpha1.Reason]bool{}
		for i := range state.record.Shares {
			for _, warning := range state.warningsOf(&state.record.Shares[i]) {
				if degrades(warning) && !reasons[warning.Reason] {
					reasons[warning.Reason] = true
					counts[warning.Reason]++
				}
			}
		}
	}
	r.mu.Unlock()
	for reason, count := range counts {
		out <- prometheus.MustNewConstMetric(degradedDesc, prometheus.GaugeValue, float64(count), string(reason))
	}
}
