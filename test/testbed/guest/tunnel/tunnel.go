// Package tunnel carries a TCP connection through an HTTP CONNECT request, as the
// API server does to reach a cluster on another network.
package tunnel

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// Dialer connects to the target of a tunnel.
type Dialer func(context.Context, netip.AddrPort) (net.Conn, error)

// Direct is the Dialer of a tunnel's last hop.
func Direct(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", target.String())
}

// Handler joins each client to the connection that dial makes, until either ends.
func Handler(dial Dialer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, err := netip.ParseAddrPort(r.URL.Host)
		if r.Method != http.MethodConnect || err != nil {
			http.Error(w, "want CONNECT to an IP address and a port", http.StatusBadRequest)
			return
		}
		server, err := dial(r.Context(), target)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		defer func() { _ = client.Close() }()
		if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
			return
		}
		// Each end sees a failure of the other as the end of its connection.
		go func() {
			_, _ = io.Copy(server, buffered)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	})
}

// Via returns a Dialer that goes through the Handler at the TCP address proxy. The
// protocol in the tunnel must be one in which the client speaks first.
func Via(proxy string, header http.Header) Dialer {
	return func(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err := connect(conn, target, header); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("connect to %s through %s: %w", target, proxy, err)
		}
		return conn, nil
	}
}

func connect(conn net.Conn, target netip.AddrPort, header http.Header) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: target.String()}, Header: header}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer is %s", response.Status)
	}
	return nil
}
