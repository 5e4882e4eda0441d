// Package kubelet asks the node's kubelet for the settings that its Node object
// does not show.
package kubelet

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/dranuma/dranuma/pkg/mask"
)

const (
	// timeout bounds a whole call of [ReservedCPUs].
	timeout = 3 * time.Second
	// maxReplySize is far more than a kubelet's configuration takes.
	maxReplySize = 1 << 20
)

// ReservedCPUs returns the kubelet's reservedSystemCPUs, which is empty unless it
// is set. It asks the kubelet's own /configz, which needs "get nodes/configz";
// going through the API server would need the far broader nodes/proxy.
//
// The bearer token of cluster goes only to a server whose certificate the
// cluster's CA signed, or that has the self-signed one under kubeletRoot.
func ReservedCPUs(ctx context.Context, cluster *rest.Config, node *corev1.Node, kubeletRoot string) (mask.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cpus, err := reservedCPUs(ctx, cluster, node, kubeletRoot)
	if err != nil {
		return mask.Set{}, fmt.Errorf("ask the kubelet for its reservedSystemCPUs: %w", err)
	}
	return cpus, nil
}

func reservedCPUs(ctx context.Context, cluster *rest.Config, node *corev1.Node, kubeletRoot string) (mask.Set, error) {
	address, err := addressOf(node)
	if err != nil {
		return mask.Set{}, err
	}
	if cluster.BearerToken == "" && cluster.BearerTokenFile == "" {
		return mask.Set{}, errors.New("the client has no bearer token; run with a service account")
	}
	var distrust []error
	for _, trust := range []func() (*tls.Config, error){
		func() (*tls.Config, error) { return trustClusterCA(cluster) },
		func() (*tls.Config, error) { return trustSelfSigned(kubeletRoot) },
	} {
		tlsConfig, err := trust()
		if err == nil {
			var cpus mask.Set
			if cpus, err = ask(ctx, cluster, tlsConfig, address); !errors.As(err, new(*tls.CertificateVerificationError)) {
				return cpus, err
			}
		}
		distrust = append(distrust, err)
	}
	return mask.Set{}, fmt.Errorf("cannot verify the certificate of %s with the cluster's CA (%w) or the kubelet's own (%w)", address, distrust[0], distrust[1])
}

// addressOf prefers the addresses that need no name lookup.
func addressOf(node *corev1.Node) (string, error) {
	port := int(node.Status.DaemonEndpoints.KubeletEndpoint.Port)
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeHostName} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind && address.Address != "" && port > 0 {
				return net.JoinHostPort(address.Address, strconv.Itoa(port)), nil
			}
		}
	}
	return "", fmt.Errorf("the status of Node %s lists no address or no port for the kubelet", node.Name)
}

// ask uses a bare transport, which knows no proxy and follows no redirect, so
// that the token goes nowhere else.
func ask(ctx context.Context, cluster *rest.Config, tlsConfig *tls.Config, address string) (mask.Set, error) {
	client, err := transport.NewBearerAuthWithRefreshRoundTripper(cluster.BearerToken, cluster.BearerTokenFile,
		&http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true})
	if err != nil {
		return mask.Set{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/configz", nil)
	if err != nil {
		return mask.Set{}, err
	}
	reply, err := client.RoundTrip(request)
	if err != nil {
		return mask.Set{}, err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
		return decode(io.LimitReader(reply.Body, maxReplySize))
	case http.StatusUnauthorized:
		return mask.Set{}, fmt.Errorf("%s answered %s; enable the kubelet's authentication.webhook", request.URL, reply.Status)
	case http.StatusForbidden:
		return mask.Set{}, fmt.Errorf("%s answered %s; grant the driver \"get\" on nodes/configz", request.URL, reply.Status)
	default:
		return mask.Set{}, fmt.Errorf("%s answered %s; check the kubelet's enableDebuggingHandlers", request.URL, reply.Status)
	}
}

func decode(body io.Reader) (mask.Set, error) {
	var configz struct {
		Kubelet *struct {
			ReservedSystemCPUs mask.Set `json:"reservedSystemCPUs"`
		} `json:"kubeletconfig"`
	}
	if err := json.NewDecoder(body).Decode(&configz); err != nil {
		return mask.Set{}, fmt.Errorf("decode /configz: %w", err)
	}
	if configz.Kubelet == nil {
		return mask.Set{}, errors.New("/configz holds no kubeletconfig")
	}
	return configz.Kubelet.ReservedSystemCPUs, nil
}
