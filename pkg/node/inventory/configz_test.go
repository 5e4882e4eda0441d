package inventory

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// identity is a server's certificate chain, in PEM with the CA last, and its private key.
type identity struct{ chain, key []byte }

// newIdentity makes a self-signed identity in the way that the kubelet does.
func newIdentity(t *testing.T, host string) identity {
	chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	must(t, err)
	return identity{chain, key}
}

// serve starts a kubelet on loopback, and returns its Node.
func serve(t *testing.T, id identity, handler http.HandlerFunc) *corev1.Node {
	pair, err := tls.X509KeyPair(id.chain, id.key)
	must(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	return &corev1.Node{Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}}
}

func rootWith(t *testing.T, chain []byte) string {
	root := t.TempDir()
	if chain != nil {
		must(t, os.Mkdir(filepath.Join(root, "pki"), 0o755))
		must(t, os.WriteFile(filepath.Join(root, "pki/kubelet.crt"), chain, 0o644))
	}
	return root
}

func TestReservedCPUs(t *testing.T) {
	signed, selfSigned, other := newIdentity(t, "127.0.0.1"), newIdentity(t, "worker-1"), newIdentity(t, "worker-1")
	const reserving = `{"kubeletconfig":{"reservedSystemCPUs":"0,16-17"}}`
	tests := []struct {
		name          string
		serves        identity
		ca, file      []byte
		status        int
		reply         string
		want, wantErr string
		untrusted     bool
	}{
		{name: "a certificate of the cluster's CA", serves: signed, ca: signed.chain, reply: reserving, want: "0,16-17"},
		{name: "a self-signed one that names the host alone", serves: selfSigned, ca: signed.chain, file: selfSigned.chain, reply: reserving, want: "0,16-17"},
		{name: "a client without a CA", serves: selfSigned, file: selfSigned.chain, reply: reserving, want: "0,16-17"},
		{name: "nothing reserved", serves: signed, ca: signed.chain, reply: `{"kubeletconfig":{}}`},
		{name: "another certificate for the same host", serves: other, ca: signed.chain, file: selfSigned.chain, wantErr: "cannot verify", untrusted: true},
		{name: "the cluster's certificate for another address", serves: selfSigned, ca: selfSigned.chain, wantErr: "cannot verify", untrusted: true},
		{name: "nothing to verify with", serves: selfSigned, wantErr: "pki/kubelet.crt", untrusted: true},
		{name: "no permission", serves: signed, ca: signed.chain, status: http.StatusForbidden, wantErr: "nodes/configz"},
		{name: "no debugging handlers", serves: signed, ca: signed.chain, status: http.StatusMethodNotAllowed, wantErr: "enableDebuggingHandlers"},
		{name: "a redirect is not followed", serves: signed, ca: signed.chain, status: http.StatusFound, wantErr: "302"},
		{name: "another document", serves: signed, ca: signed.chain, reply: "{}", wantErr: "no kubeletconfig"},
		{name: "a garbled list", serves: signed, ca: signed.chain, reply: strings.Replace(reserving, "0,", "x,", 1), wantErr: `"x" is not an id`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var requests atomic.Int32
			node := serve(t, tt.serves, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				if r.URL.Path != "/configz" || r.Header.Get("Authorization") != "Bearer token" {
					t.Errorf("got a request for %s with headers %v", r.URL, r.Header)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(max(tt.status, http.StatusOK))
				_, _ = io.WriteString(w, tt.reply)
			})
			cluster := &rest.Config{BearerToken: "token", CAData: tt.ca, Insecure: tt.ca == nil}
			got, err := askReservedCPUs(t.Context(), cluster, node, rootWith(t, tt.file))
			if got.String() != tt.want || (err == nil) != (tt.wantErr == "") || (err != nil && !strings.Contains(err.Error(), tt.wantErr)) {
				t.Errorf("got %q, %v; want %q, %q", got, err, tt.want, tt.wantErr)
			}
			if n := requests.Load(); (tt.untrusted && n != 0) || (!tt.untrusted && n != 1) {
				t.Errorf("the server saw the token %d times", n)
			}
		})
	}
}

func TestANodeWithoutAnAddressOrPortIsNotDialled(t *testing.T) {
	for name, status := range map[string]corev1.NodeStatus{
		"neither": {},
		"no port": {Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}},
	} {
		_, err := askReservedCPUs(t.Context(), &rest.Config{BearerToken: "token"}, &corev1.Node{Status: status}, t.TempDir())
		if err == nil || !strings.Contains(err.Error(), "no address or no port") {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}

func TestASilentKubeletDoesNotBlock(t *testing.T) {
	id := newIdentity(t, "worker-1")
	node := serve(t, id, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := askReservedCPUs(ctx, &rest.Config{BearerToken: "token"}, node, rootWith(t, id.chain)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v, want a timeout", err)
	}
}
