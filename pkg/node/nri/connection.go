package nri

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/preflight"
)

const (
	pluginName  = "dranuma"
	pluginIndex = "40"

	reconnectDelay = 500 * time.Millisecond
	// startTimeout limits the NRI handshake with the container runtime. If the runtime abandons the handshake half way,
	// NRI's client library (package stub) would otherwise wait for ever.
	startTimeout = 30 * time.Second
)

// Run keeps the plugin connected until ctx ends, and then returns nil. It returns an error
// only if the runtime is one that the driver cannot work with.
func (p *Plugin) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx)
	var last string
	for {
		err := p.serveConnection(ctx)
		wasConnected := p.connected.Swap(false)
		p.Metrics.NRIConnected.Set(0)
		p.Reconciler.SetGuarded(false)
		if unsupported := p.unsupported.Load(); unsupported != nil {
			return *unsupported
		}
		if ctx.Err() != nil {
			return nil
		}
		if wasConnected || err.Error() != last {
			logger.Error(err, "Not connected to the container runtime; trying again")
			last = err.Error()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectDelay):
		}
	}
}

// serveConnection connects to the runtime, and answers the runtime's NRI calls until the connection or ctx ends. The
// error is never nil, and says why the connection ended.
func (p *Plugin) serveConnection(ctx context.Context) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", p.Socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // NRI's client library has usually closed conn already

	closed := make(chan struct{})
	client, err := stub.New(p,
		stub.WithPluginName(pluginName), stub.WithPluginIdx(pluginIndex), stub.WithConnection(conn),
		stub.WithLogger(stubLogger{klog.FromContext(ctx)}), stub.WithOnClose(func() { close(closed) }))
	if err != nil {
		return err
	}
	started := make(chan error, 1)
	go func() { started <- client.Start(ctx) }()
	select {
	case err = <-started:
	case <-time.After(startTimeout):
		err = errors.New("the runtime did not finish the handshake")
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	defer client.Stop()
	select {
	case <-closed:
		return errors.New("the runtime closed the connection")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Configure is the runtime's first call on a connection. It refuses a runtime that the driver cannot work with. It
// returns a zero EventMask, which subscribes to every event that the plugin has a handler for.
func (p *Plugin) Configure(_ context.Context, _, runtime, version string) (api.EventMask, error) {
	err := preflight.Runtime(runtime, version)
	if err != nil {
		p.unsupported.Store(&err)
	}
	return 0, err
}

// Ready returns nil while the plugin is connected to the runtime, and an error otherwise.
func (p *Plugin) Ready() error {
	if !p.connected.Load() {
		return fmt.Errorf("not connected to the container runtime's NRI socket %s", p.Socket)
	}
	return nil
}

// stubLogger passes the messages of NRI's client library to klog. Even its errors are logged
// only at a raised verbosity, because [Plugin.Run] logs the failures that matter.
type stubLogger struct{ klog.Logger }

func (l stubLogger) Debugf(_ context.Context, format string, args ...any) { l.print(6, format, args) }
func (l stubLogger) Infof(_ context.Context, format string, args ...any)  { l.print(4, format, args) }
func (l stubLogger) Warnf(_ context.Context, format string, args ...any)  { l.print(2, format, args) }
func (l stubLogger) Errorf(_ context.Context, format string, args ...any) { l.print(2, format, args) }

func (l stubLogger) print(level int, format string, args []any) {
	if v := l.V(level); v.Enabled() {
		v.Info("NRI stub", "message", fmt.Sprintf(format, args...))
	}
}
