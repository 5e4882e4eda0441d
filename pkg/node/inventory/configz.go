package inventory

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

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	// configzTimeout bounds a whole call of [askReservedCPUs].
	configzTimeout = 3 * time.Second
	// maxReplySize limits how much of the kubelet's reply to /configz is read. A real reply is far smaller.
	maxReplySize = 1 << 20
)

// askReservedCPUs returns the kubelet's reservedSystemCPUs, or an empty set if the kubelet has no such setting. It asks
// the kubelet's own /configz, which needs the permission "get nodes/configz". Going through the API server would need
// the far broader nodes/proxy.
//
// The bearer token in the given client config is sent only to a server with a trusted certificate. A certificate is
// trusted if the cluster's CA has signed it, or if it is the kubelet's self-signed certificate under kubeletRoot.
func askReservedCPUs(
	ctx context.Context, cluster *rest.Config, node *corev1.Node, kubeletRoot string,
) (mask.Set, error) {
	ctx, cancel := context.WithTimeout(ctx, configzTimeout)
	defer cancel()
	address, err := addressOf(node)
	if err != nil {
		return mask.Set{}, err
	}
	if cluster.BearerToken == "" && cluster.BearerTokenFile == "" {
		return mask.Set{}, errors.New("the client has no bearer token; run with a service account")
	}
	var trustErrs []error
	for _, trust := range []func() (*tls.Config, error){
		func() (*tls.Config, error) { return trustClusterCA(cluster) },
		func() (*tls.Config, error) { return trustSelfSigned(kubeletRoot) },
	} {
		tlsConfig, err := trust()
		if err == nil {
			var cpus mask.Set
			cpus, err = getConfigz(ctx, cluster, tlsConfig, address)
			if !errors.As(err, new(*tls.CertificateVerificationError)) {
				return cpus, err
			}
		}
		trustErrs = append(trustErrs, err)
	}
	return mask.Set{}, fmt.Errorf("cannot verify the certificate of %s with the cluster's CA (%w) "+
		"or the kubelet's own (%w)", address, trustErrs[0], trustErrs[1])
}

// addressOf returns the kubelet's host and port. It prefers addresses that need no name lookup.
func addressOf(node *corev1.Node) (string, error) {
	port := int(node.Status.DaemonEndpoints.KubeletEndpoint.Port)
	for _, kind := range []corev1.NodeAddressType{
		corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeHostName,
	} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind && address.Address != "" && port > 0 {
				return net.JoinHostPort(address.Address, strconv.Itoa(port)), nil
			}
		}
	}
	return "", fmt.Errorf("the status of Node %s lists no address or no port for the kubelet", node.Name)
}

// getConfigz requests the kubelet's /configz once, and returns the reservedSystemCPUs in the reply. It uses no proxy
// and follows no redirect, so that the bearer token goes only to the given address.
func getConfigz(ctx context.Context, cluster *rest.Config, tlsConfig *tls.Config, address string) (mask.Set, error) {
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
	advice := "check the kubelet's enableDebuggingHandlers"
	switch reply.StatusCode {
	case http.StatusOK:
		return decodeConfigz(io.LimitReader(reply.Body, maxReplySize))
	case http.StatusUnauthorized:
		advice = "enable the kubelet's authentication.webhook"
	case http.StatusForbidden:
		advice = `grant the driver "get" on nodes/configz`
	}
	return mask.Set{}, fmt.Errorf("%s answered %s; %s", request.URL, reply.Status, advice)
}

func decodeConfigz(body io.Reader) (mask.Set, error) {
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
