// Package controlplane runs a real etcd, API server, scheduler and controller
// manager as child processes on loopback. It needs no root.
//
// The API server authorises with RBAC and the Node authorizer, and issues
// service account tokens. Nothing taints or evicts a node that has no kubelet,
// so a test can make nodes up.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/process"
)

const (
	// ServiceIP is the address of the "kubernetes" Service, which pods are
	// told to use. The serving certificate covers it.
	ServiceIP   = "10.96.0.1"
	serviceCIDR = "10.96.0.0/24"

	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	scheduler         = "kube-scheduler"
	controllerManager = "kube-controller-manager"

	startTimeout = 3 * time.Minute
)

// Options configures a control plane.
type Options struct {
	// Dir receives the state, the credentials and a <program>.log for each
	// program. It is required, is created if need be, and is never removed.
	Dir string
	// Release names another minor release of Kubernetes that test/tools pins, such as "1.36".
	Release string
	// FeatureGates applies to every component.
	FeatureGates map[string]bool
	// APIServerArgs are added to the API server's flags.
	APIServerArgs []string
}

// ControlPlane is a running control plane, with an administrator's access to it.
type ControlPlane struct {
	*Admin
	// Port is the API server's port on 127.0.0.1.
	Port int

	options      Options
	authority    *authority
	etcdPort     int
	etcdPeerPort int
	binaries     map[string]string
	running      map[string]*process.Process
}

// Start builds what the cache lacks, starts the control plane, and returns
// once pods can be created. ctx bounds only the start; call Stop to end it.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	if options.Dir == "" {
		return nil, errors.New("start the control plane: Options.Dir is required")
	}
	c := &ControlPlane{options: options, binaries: map[string]string{}, running: map[string]*process.Process{}}
	for _, step := range []func(context.Context) error{c.build, c.configure, c.startEtcd, c.StartAPIServer, c.startControllers} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, fmt.Errorf("start the control plane: %w", err)
		}
	}
	return c, nil
}

// Stop ends every program. It may be called more than once.
func (c *ControlPlane) Stop() {
	for _, p := range c.running {
		p.Kill() // the state is disposable, so a graceful end only costs time
	}
}

// StopAPIServer ends the API server alone, as a crash would.
func (c *ControlPlane) StopAPIServer() {
	c.running[apiServer].Kill()
}

// StartAPIServer undoes StopAPIServer, with the same address and data, and
// returns once the server is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	err := c.run(apiServer, append([]string{
		"--etcd-servers=" + loopbackURL("http", c.etcdPort),
		"--bind-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", c.Port),
		"--advertise-address=" + ServiceIP,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + serviceCIDR,
		"--tls-cert-file=" + c.path(servingCertFile),
		"--tls-private-key-file=" + c.path(servingKeyFile),
		"--client-ca-file=" + c.path(caFile),
		"--kubelet-client-certificate=" + c.path(servingCertFile),
		"--kubelet-client-key=" + c.path(servingKeyFile),
		"--kubelet-preferred-address-types=ExternalIP,InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(servingKeyFile),
		"--service-account-signing-key-file=" + c.path(servingKeyFile),
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		// Only the node lifecycle controller would lift this plugin's taint.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--allow-privileged",
		c.featureGatesFlag(),
	}, c.options.APIServerArgs...)...)
	if err != nil {
		return err
	}
	return c.await(ctx, apiServer, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (c *ControlPlane) build(ctx context.Context) (err error) {
	for _, name := range []string{etcd, apiServer, scheduler, controllerManager} {
		if c.binaries[name], err = binary(ctx, name, c.options.Release); err != nil {
			return err
		}
	}
	return nil
}

func (c *ControlPlane) configure(context.Context) error {
	if err := os.MkdirAll(c.options.Dir, 0o700); err != nil {
		return err
	}
	ports, err := process.FreePorts(3)
	if err != nil {
		return err
	}
	c.Port, c.etcdPort, c.etcdPeerPort = ports[0], ports[1], ports[2]
	if err := c.writeCredentials(); err != nil {
		return err
	}
	c.Admin, err = Connect(c.path(KubeconfigFile))
	return err
}

func (c *ControlPlane) startEtcd(context.Context) error {
	clients, peers := loopbackURL("http", c.etcdPort), loopbackURL("http", c.etcdPeerPort)
	return c.run(etcd,
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+clients,
		"--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers,
		"--initial-advertise-peer-urls="+peers,
		"--initial-cluster=default="+peers,
		"--unsafe-no-fsync",
		"--log-level=warn",
	)
}

func (c *ControlPlane) startControllers(ctx context.Context) error {
	common := []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		fmt.Sprintf("--kube-api-qps=%d", clientQPS),
		fmt.Sprintf("--kube-api-burst=%d", clientBurst),
		c.featureGatesFlag(),
	}
	if err := c.run(scheduler, common...); err != nil {
		return err
	}
	err := c.run(controllerManager, append(common,
		"--controllers=*,-node-lifecycle-controller",
		"--root-ca-file="+c.path(caFile),
		"--service-account-private-key-file="+c.path(servingKeyFile),
		// The default is a system directory, which the controller would create.
		"--flex-volume-plugin-dir="+c.path("flexvolume"),
	)...)
	if err != nil {
		return err
	}
	return c.await(ctx, controllerManager, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *ControlPlane) run(name string, args ...string) error {
	p, err := process.Start(exec.Command(c.binaries[name], args...), c.path(name+".log"))
	if err != nil {
		return err
	}
	c.running[name] = p
	return nil
}

func (c *ControlPlane) await(ctx context.Context, name string, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.running[name].Await(ctx, ready)
}

func (c *ControlPlane) featureGatesFlag() string {
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(c.options.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, c.options.FeatureGates[name]))
	}
	return "--feature-gates=" + strings.Join(gates, ",")
}

func (c *ControlPlane) path(name string) string {
	return filepath.Join(c.options.Dir, name)
}

func loopbackURL(scheme string, port int) string {
	return fmt.Sprintf("%s://127.0.0.1:%d", scheme, port)
}
