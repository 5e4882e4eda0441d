// Package metrics declares the daemon's Prometheus metrics, apart from those of packages qos and inspect. No metric
// here has a pod or a claim as a label, so the number of series does not grow with the workload.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Operation names a kind of call from the kubelet. It is the "operation" label of the duration histogram.
type Operation string

// The operations that the kubelet asks for. Each claim in a call is timed separately.
const (
	Prepare   Operation = "prepare"
	Unprepare Operation = "unprepare"
)

// Metrics holds the metrics that the parts of the daemon update. [New] has the name and meaning of each.
type Metrics struct {
	// Registry is what /metrics serves. Other packages may register collectors of their own in it.
	Registry *prometheus.Registry

	Warnings        *prometheus.CounterVec
	NodeWarning     *prometheus.GaugeVec
	DriftRepairs    *prometheus.CounterVec
	ReconcileErrors prometheus.Counter
	StatusErrors    prometheus.Counter
	NRIConnected    prometheus.Gauge

	operations *prometheus.HistogramVec
}

// New returns the daemon's metrics, registered in a new registry together with those of the Go runtime and the process.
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
			Name: "dranuma_drift_repairs_total",
			Help: "Cgroup values and tuned settings that something overwrote and the driver restored, by file.",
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

// ObserveOperation adds the time since the given start time to the operation's histogram, as a success if err is nil.
func (m *Metrics) ObserveOperation(op Operation, start time.Time, err error) {
	result := "success"
	if err != nil {
		result = "error"
	}
	m.operations.WithLabelValues(string(op), result).Observe(time.Since(start).Seconds())
}
