package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func serve(t *testing.T, handler http.Handler) netip.AddrPort {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return netip.MustParseAddrPort(server.Listener.Addr().String())
}

func TestConnectionCrossesTwoHopsAndEndsWithItsServer(t *testing.T) {
	target := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	last := serve(t, Handler(Direct))
	first := serve(t, Handler(Via(last.String(), nil)))

	conn, err := Via(first.String(), nil)(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET /hello HTTP/1.0\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	if reply, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(reply), "/hello") {
		t.Errorf("got the reply %q and the error %v, want the path and none", reply, err)
	}
}

func TestRefusalReachesTheClient(t *testing.T) {
	proxy := serve(t, Handler(func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, errors.New("refused") }))
	if _, err := Via(proxy.String(), nil)(t.Context(), proxy); err == nil || !strings.Contains(err.Error(), "502") {
		t.Errorf("got the error %v, want one with status 502", err)
	}
}
