package fakenode

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Request is one call by a daemon.
type Request struct {
	Method, Path string
	Watch        bool
	// Bytes is the size of the answer so far, without compression. A watch's answer includes its initial objects.
	Bytes int
}

// APILog has the requests that a node's daemon has sent to the API server. It also has those for the kubelet's /configz,
// because the kubelet has the API server review them.
type APILog struct {
	mu       sync.Mutex
	requests []*Request
}

// LogAPI puts a proxy on loopback between the API server and the daemon's later runs, until ctx ends.
func (n *Node) LogAPI(ctx context.Context) (*APILog, error) {
	// The proxy has no credentials of its own. It passes on the daemon's token.
	anonymous := rest.AnonymousClientConfig(n.cluster.Config)
	anonymous.DisableCompression = true
	transport, errTransport := rest.TransportFor(anonymous)
	target, errTarget := url.Parse(anonymous.Host)
	certificate, key, errIssue := n.cluster.ServingCertificate("api-proxy")
	pair, errPair := tls.X509KeyPair(certificate, key)
	kubeconfig, errLoad := clientcmd.LoadFromFile(n.Paths.Kubeconfig)
	if err := errors.Join(errTransport, errTarget, errIssue, errPair, errLoad); err != nil {
		return nil, err
	}
	// A daemon that is killed breaks its connections, which is not worth logging.
	silent := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: silent, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Accept-Encoding")
	}}
	l := &APILog{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(&countingWriter{ResponseWriter: w, log: l, request: l.add(r)}, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.StartTLS()
	context.AfterFunc(ctx, func() {
		server.CloseClientConnections()
		server.Close()
	})
	n.api.Store(l)
	kubeconfig.Clusters[Release].Server = server.URL
	return l, clientcmd.WriteToFile(*kubeconfig, n.Paths.Kubeconfig)
}

func (l *APILog) add(r *http.Request) *Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	request := &Request{Method: r.Method, Path: r.URL.Path, Watch: r.URL.Query().Get("watch") == "true"}
	l.requests = append(l.requests, request)
	return request
}

// Take returns the requests that have begun since the last call.
func (l *APILog) Take() (requests []Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.requests {
		requests = append(requests, *r)
	}
	l.requests = nil
	return requests
}

// TakeCalls is [APILog.Take] without the watches.
func (l *APILog) TakeCalls() []Request {
	return slices.DeleteFunc(l.Take(), func(r Request) bool { return r.Watch })
}

type countingWriter struct {
	http.ResponseWriter
	log     *APILog
	request *Request
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.log.mu.Lock()
	w.request.Bytes += len(data)
	w.log.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the proxy flush the events of a watch.
func (w *countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
