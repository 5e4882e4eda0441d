// Package metrics declares the daemon's Prometheus metrics. None has a pod or a
// claim as a label, so their number does not grow with the workload.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Operation is a call from the kubelet.
type Operation string

// The kubelet's calls, for one claim.
const (
	Prepare   Operation = "prepare"
	Unprepare Operation = "unprepare"
)

// Metrics holds the daemon's metrics.
type Metrics struct {
	Registry *prometheus.Registry

	Warnings        *prometheus.CounterVec
	NodeWarning     *prometheus.GaugeVec
	DriftRepairs    *prometheus.CounterVec
	ReconcileErrors prometheus.Counter
	StatusErrors    prometheus.Counter
	NRIConnected    prometheus.Gauge

	operations *prometheus.HistogramVec
}

// New returns metrics in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	return &Metrics{
		Registry: registry,
		Warnings: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "dranuma_warnings_total", Help: "Warnings that were sent as Events, by reason.",
		}, []string{"reason"}),
		NodeWarning: auto.NewGaugeVec(prometheus.GaugeOpts{
			Name: "dranuma_node_warning", Help: "1 while a warning about the node applies, by reason.",
		}, []string{"reason"}),
		DriftRepairs: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "dranuma_drift_repairs_total", Help: "Cgroup values that something overwrote and the driver restored, by file.",
		}, []string{"file"}),
		ReconcileErrors: auto.NewCounter(prometheus.CounterOpts{
			Name: "dranuma_reconcile_errors_total", Help: "Failed attempts to read or set cgroups.",
		}),
		StatusErrors: auto.NewCounter(prometheus.CounterOpts{
			Name: "dranuma_status_errors_total", Help: "Failed attempts to write a claim's status.",
		}),
		NRIConnected: auto.NewGauge(prometheus.GaugeOpts{
			Name: "dranuma_nri_connected", Help: "1 while the container runtime consults the NRI plugin.",
		}),
		operations: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dranuma_operation_duration_seconds", Help: "Time to prepare or unprepare one claim.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}, []string{"operation", "result"}),
	}
}

// ObserveOperation records a call that began at start and has just returned err.
func (m *Metrics) ObserveOperation(op Operation, start time.Time, err error) {
	result := "success"
	if err != nil {
		result = "error"
	}
	m.operations.WithLabelValues(string(op), result).Observe(time.Since(start).Seconds())
}
