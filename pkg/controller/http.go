package controller

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// addHTTP serves the probes and the metrics on one port, as the daemon does. A replica is
// ready when its webhook server is up with a valid certificate, whether or not it is the
// leader.
func addHTTP(mgr manager.Manager, address string, certificates certificateSource) error {
	metrics.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dranuma_controller_certificate_expiry_timestamp_seconds",
		Help: "When the webhooks' serving certificate expires, or 0 without one.",
	}, func() float64 {
		end, _ := expiry(certificates) // /readyz reports the error
		return float64(end.Unix())
	}))
	serving := mgr.GetWebhookServer().StartedChecker()

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func(*http.Request) error { return nil }))
	mux.Handle("GET /readyz", probe(func(request *http.Request) error {
		if _, err := expiry(certificates); err != nil {
			return err
		}
		return serving(request)
	}))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serve health and metrics: %w; choose another --http-address", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second}
	return mgr.Add(&manager.Server{Name: "http", Listener: listener, Server: server})
}

func probe(check func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if err := check(request); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // fails only if the client has disconnected
	}
}
