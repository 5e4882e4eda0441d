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

	"github.com/dranuma/dranuma/pkg/preflight"
)

const (
	pluginName  = "dranuma"
	pluginIndex = "40"

	reconnectDelay = 500 * time.Millisecond
	// startTimeout ends a handshake that the runtime dropped half way, for
	// which the stub would wait for ever.
	startTimeout = 30 * time.Second
)

// Run keeps the plugin connected until ctx ends. It gives up only on a runtime
// that the driver cannot work with.
func (p *Plugin) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx)
	var last string
	for {
		err := p.session(ctx)
		wasConnected := p.connected.Swap(false)
		p.Metrics.NRIConnected.Set(0)
		if unfit := p.unfit.Load(); unfit != nil {
			return *unfit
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

// session serves one connection, and returns why it ended.
func (p *Plugin) session(ctx context.Context) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", p.Socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // the stub has usually closed it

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

// Configure implements [stub.ConfigureInterface].
func (p *Plugin) Configure(_ context.Context, _, runtime, version string) (api.EventMask, error) {
	err := preflight.Runtime(runtime, version)
	if err != nil {
		p.unfit.Store(&err)
	}
	return 0, err
}

// Ready returns nil while the runtime consults the plugin.
func (p *Plugin) Ready() error {
	if !p.connected.Load() {
		return fmt.Errorf("not connected to the container runtime's NRI socket %s", p.Socket)
	}
	return nil
}

// stubLogger passes the stub's messages to klog. It reports what matters as
// errors too, so all of them are detail.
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
