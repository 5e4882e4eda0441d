package fakenode

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// ServeConfigz serves the kubelet's /configz on loopback with a self-signed
// certificate, until ctx ends, and lists the address in the Node's status.
func (n *Node) ServeConfigz(ctx context.Context, reservedSystemCPUs string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /configz", func(w http.ResponseWriter, r *http.Request) {
		if log := n.api.Load(); log != nil {
			log.add(r)
		}
		if err := n.authorizeConfigz(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, `{"kubeletconfig": {"reservedSystemCPUs": %q}}`, reservedSystemCPUs)
	})
	server := httptest.NewUnstartedServer(mux)
	// The daemon first tries to verify this server with the cluster's CA, which fails as
	// intended. Do not log that handshake.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	context.AfterFunc(ctx, server.Close)

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := writeFile(filepath.Join(n.Paths.Kubelet, "pki/kubelet.crt"), string(certificate)); err != nil {
		return err
	}
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	return n.UpdateStatus(ctx, func(status *corev1.NodeStatus) {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}}
		status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port())
	})
}

// authorizeConfigz leaves the decision to the API server, as the kubelet does.
func (n *Node) authorizeConfigz(r *http.Request) error {
	config := rest.AnonymousClientConfig(n.cluster.Config)
	config.BearerToken = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	caller, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	review, err := caller.AuthorizationV1().SelfSubjectAccessReviews().Create(r.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "configz", Name: n.Name},
		},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return errors.New("the caller may not get nodes/configz")
	}
	return err
}
