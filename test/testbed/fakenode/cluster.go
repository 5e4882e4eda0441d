package fakenode

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	// Chart is the chart's path from the top of the checkout.
	Chart = "deployments/helm/dranuma"
	// Release names the Helm release, its namespace and its objects.
	Release = "dranuma"
)

// Cluster is a control plane with the chart installed, to which nodes can be added.
type Cluster struct {
	*controlplane.ControlPlane

	bin   string
	dir   string
	nodes atomic.Int64
}

// Build compiles the daemon and the hook into the directory bin.
func Build(ctx context.Context, bin string) error {
	for _, name := range []string{"dranuma", "dranuma-hook"} {
		if err := programs.Build(ctx, "./cmd/"+name, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// Install installs the chart with its default values. Nodes will run the programs in bin,
// and keep their files under dir. Their Unix sockets add up to 50 bytes to dir, and a
// socket's path is limited to 108, so dir must be short.
func Install(ctx context.Context, plane *controlplane.ControlPlane, bin, dir string) (*Cluster, error) {
	if _, err := plane.Helm(ctx, "install", Release, Chart, "--namespace", Release, "--create-namespace"); err != nil {
		return nil, fmt.Errorf("install the chart: %w", err)
	}
	return &Cluster{ControlPlane: plane, bin: bin, dir: dir}, nil
}

// writeKubeconfig writes the credentials that the chart's pod would have on node.
func (c *Cluster) writeKubeconfig(ctx context.Context, node *corev1.Node, path string) error {
	token, err := c.Client.CoreV1().ServiceAccounts(Release).CreateToken(ctx, Release, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("request a token for node %s: %w", node.Name, err)
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{Release: {Server: c.Config.Host, CertificateAuthorityData: c.CACertificate()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Release: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{Release: {Cluster: Release, AuthInfo: Release}},
		CurrentContext: Release,
	}, path)
}

// chartFiles returns the files of the ConfigMap that the chart's pod would mount.
func (c *Cluster) chartFiles(ctx context.Context) (map[string]string, error) {
	configMap, err := c.Client.CoreV1().ConfigMaps(Release).Get(ctx, Release, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get the chart's ConfigMap: %w", err)
	}
	return configMap.Data, nil
}
