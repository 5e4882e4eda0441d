package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dranuma/dranuma/pkg/node/metrics"
)

// probes answers the kubelet's liveness and readiness probes by calling the functions in its fields healthy and ready.
// Both are nil while the daemon is starting. The daemon then counts as not ready, but as healthy, because a restart
// would not make it start sooner.
type probes struct {
	mu             sync.Mutex
	healthy, ready func() error
}

func (p *probes) set(healthy, ready func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.healthy, p.ready = healthy, ready
}

// handler returns the HTTP handler of one probe. The "check" parameter points to p.healthy or p.ready. The handler
// reads that field at each request, because the field changes. While the field is nil, the probe's result is
// whileStarting.
func (p *probes) handler(check *func() error, whileStarting error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		run := *check
		p.mu.Unlock()
		err := whileStarting
		if run != nil {
			err = run()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // a client that has left needs no answer
	}
}

func serveHTTP(ctx context.Context, address string, p *probes, m *metrics.Metrics) error {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", p.handler(&p.healthy, nil))
	mux.Handle("GET /readyz", p.handler(&p.ready, errors.New("starting; the log says what the daemon waits for")))
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.Registry, promhttp.HandlerOpts{}))
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve health and metrics: %w; choose another --http-address", err)
	}
	return nil
}
