package guest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/test/testbed/guest/tunnel"
)

const (
	egressSocket     = "egress.sock"
	egressConfigFile = "egress.yaml"
	egressConfig     = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      uds: {udsName: %q}
`
)

// APIServerArgs returns the flags with which an API server reaches the kubelet and
// the Services of the guest that [Start] boots in dir. There is no kube-proxy, so
// the server picks a Service's pod itself.
func APIServerArgs(dir string) ([]string, error) {
	path := filepath.Join(dir, egressConfigFile)
	if err := os.WriteFile(path, fmt.Appendf(nil, egressConfig, filepath.Join(dir, egressSocket)), 0o600); err != nil {
		return nil, err
	}
	return []string{"--egress-selector-config-file=" + path, "--enable-aggregator-routing"}, nil
}

// serveEgress starts the proxy through which the API server reaches the guest. It connects
// to the kubelet through QEMU's forwarded port, and to pods with toPod. It refuses every
// other address.
func (n node) serveEgress(dir string, toPod tunnel.Dialer) (*http.Server, error) {
	listener, err := net.Listen("unix", filepath.Join(dir, egressSocket))
	if err != nil {
		return nil, err
	}
	kubelet, pods := fmt.Sprintf("127.0.0.1:%d", n.kubeletPort), netip.MustParsePrefix(podCIDR)
	server := &http.Server{Handler: tunnel.Handler(func(ctx context.Context, target netip.AddrPort) (net.Conn, error) {
		switch {
		case target.String() == kubelet:
			return tunnel.Direct(ctx, target)
		case pods.Contains(target.Addr()):
			return toPod(ctx, target)
		default:
			return nil, fmt.Errorf("%s is neither the kubelet nor a pod", target)
		}
	})}
	go func() { _ = server.Serve(listener) }() // ends when the server is closed
	return server, nil
}
