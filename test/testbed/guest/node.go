package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	// NodeName is the name of the guest's Node object.
	NodeName = "numa-node"
	// SandboxImage must be imported before any pod can start.
	SandboxImage = "localhost/pause:testbed"
)

// node is a machine that joins a control plane.
type node struct {
	Options
	plane *controlplane.ControlPlane
	// kubeletPort is the same on the host's loopback and in the guest.
	kubeletPort int
}

// Build fills the cache with everything that Start needs, and installs the
// Debian packages that the host lacks, through sudo unless it runs as root.
func Build(ctx context.Context, options Options) error {
	if _, err := options.buildSystem(ctx); err != nil {
		return err
	}
	_, err := options.nodeFiles(ctx)
	return err
}

// Start boots a node that joins plane and can reach nothing else, with its files and
// console.log in dir. The node has two NUMA nodes with four cores of two threads each, 2Mi
// hugepages on both, containerd and the kubelet. Start returns once scripts can be run, which
// is before the Node is Ready. ctx bounds only the start; call Stop to end the guest.
func Start(ctx context.Context, dir string, plane *controlplane.ControlPlane, options Options) (*Guest, error) {
	system, err := options.buildSystem(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(2)
	if err != nil {
		return nil, err
	}
	m := newMachine(dir, system, ports[0], hardware{
		sockets: 2, coresPerSocket: 4, gibPerSocket: 3, hugepagesPerSocket: 128, giganticPerSocket: options.GiganticPages,
	})
	n := node{Options: options, plane: plane, kubeletPort: ports[1]}
	m.kernelArgs = append([]string{"ipv6.disable=1"}, options.KernelArgs...)
	m.forwards, m.extraNICs = n.forwards(system), options.ExtraNICs

	files := tree{}
	if err := errors.Join(n.addConfiguration(files), n.addCredentials(files), n.addPrograms(ctx, files)); err != nil {
		return nil, fmt.Errorf("collect the node's files: %w", err)
	}
	if err := m.writeDisk(ctx, files); err != nil {
		return nil, err
	}
	if err := n.register(ctx); err != nil {
		return nil, fmt.Errorf("register the Node: %w", err)
	}
	g := m.guest()
	if g.egress, err = n.serveEgress(dir, g.shell.Dialer()); err != nil {
		return nil, fmt.Errorf("open the API server's route to the guest: %w", err)
	}
	if err := g.boot(ctx, m); err != nil {
		return nil, err
	}
	return g, nil
}

// register creates the Node ahead of the kubelet, to give it the external
// address at which the API server fetches logs and runs commands.
func (n node) register(ctx context.Context) error {
	_, err := n.plane.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		Name: NodeName,
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: nodeIP},
			{Type: corev1.NodeExternalIP, Address: "127.0.0.1"},
		}},
	}, metav1.CreateOptions{})
	return err
}

// forwards lets the host reach the kubelet, and the node the API server.
func (n node) forwards(s system) []string {
	// QEMU's guestfwd to a TCP address carries only one connection. Given a command, it
	// runs the command for each connection.
	relay := fmt.Sprintf("'%s' nc 127.0.0.1 %d", escape(s.busybox()), n.plane.Port)
	return []string{
		hostForward(n.kubeletPort, n.kubeletPort),
		fmt.Sprintf("guestfwd=tcp:%s:443-cmd:%s", controlplane.ServiceIP, relay),
	}
}

func (n node) addConfiguration(files tree) error {
	files["etc/hostname"] = []byte(NodeName + "\n")
	files["etc/kubernetes/kubelet.conf.d/options.conf"] = []byte(
		"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + n.KubeletConfig)
	return files.addConfiguration("node", settings{
		NodeIP:       nodeIP,
		GatewayIP:    GatewayIP,
		PodCIDR:      podCIDR,
		KubeletPort:  n.kubeletPort,
		SandboxImage: SandboxImage,
		CgroupDriver: cmp.Or(n.CgroupDriver, Systemd),
		Runtime:      cmp.Or(n.Runtime, Runc),
		FeatureGates: n.FeatureGates,
	})
}

func (n node) addCredentials(files tree) (err error) {
	files["etc/kubernetes/ca.crt"] = n.plane.CACertificate()
	files["etc/kubernetes/kubelet.crt"], files["etc/kubernetes/kubelet.key"], err = n.plane.ServingCertificate(NodeName)
	if err != nil {
		return err
	}
	files["etc/kubernetes/kubeconfig"], err = n.plane.KubeconfigFor("https://"+controlplane.ServiceIP, "system:node:"+NodeName, "system:nodes")
	return err
}

func (n node) addPrograms(ctx context.Context, files tree) error {
	paths, err := n.nodeFiles(ctx)
	if err != nil {
		return err
	}
	for name, path := range paths {
		if files[name], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	return nil
}

// nodeFiles builds the node's programs, and maps their paths on the disk to those in the cache.
func (o Options) nodeFiles(ctx context.Context) (map[string]string, error) {
	releases := map[string]string{"kubelet": o.Kubelet, "containerd": o.Containerd, "containerd-shim-runc-v2": o.Containerd}
	names := []string{"kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "ptp", "host-local", "loopback"}
	paths := map[string]string{}
	if o.Runtime == Crun {
		dir, err := extract(ctx, "crun", crunSuite)
		if err != nil {
			return nil, err
		}
		for _, file := range []string{"bin/crun", "lib/libyajl.so.2"} {
			paths[file] = filepath.Join(dir, file)
		}
	} else {
		names = append(names, string(Runc))
	}
	for _, name := range names {
		path, err := programs.PathOfRelease(ctx, name, releases[name])
		if err != nil {
			return nil, err
		}
		paths["bin/"+name] = path
	}
	return paths, nil
}
