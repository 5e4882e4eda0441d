package guest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/guest/shell"
)

// The hardware. Each socket is a NUMA node with an L3 cache of its own.
const (
	sockets          = 2
	coresPerSocket   = 4
	threadsPerCore   = 2
	gibPerSocket     = 3
	hugepagesPerNode = 128
)

// QEMU's network holds the node, its pods and controlplane.ServiceIP, so pods
// reach the API server at the usual address with no kube-proxy.
const (
	networkCIDR = "10.96.0.0/16"
	gatewayIP   = "10.96.1.1"
	nodeIP      = "10.96.1.2"
	podCIDR     = "10.96.2.0/24"
)

// AccelEnv names the environment variable that forces "kvm" or "tcg".
const AccelEnv = "DRANUMA_ACCEL"

const (
	qemu = "qemu-system-x86_64"
	// Guest kernels crash at boot under multi-threaded emulation.
	emulation       = "tcg,thread=single,tb-size=1024"
	kvmProbeTimeout = 10 * time.Second
	// The kernel reads the topology differently for each CPU vendor, and under KVM the
	// vendor would otherwise be the host's.
	baseCPU = "Nehalem,vendor=GenuineIntel"
)

// machine is everything that defines one run of a guest.
type machine struct {
	Options
	dir    string
	system system
	plane  *controlplane.ControlPlane
	token  string
	// Ports on the host's loopback. The kubelet has the same one in the guest.
	shellPort, kubeletPort int
}

// registerNode creates the Node ahead of the kubelet, to give it the external
// address at which the API server fetches logs and runs commands.
func (m machine) registerNode(ctx context.Context) error {
	_, err := m.plane.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: nodeIP},
			{Type: corev1.NodeExternalIP, Address: "127.0.0.1"},
		}},
	}, metav1.CreateOptions{})
	return err
}

func (m machine) command(ctx context.Context) *exec.Cmd {
	gibPerNode := gibPerSocket + m.GiganticPages
	args := append(m.system.bootArgs(m.system.accelerator(ctx), m.cpuModel(), m.kernelArgs()),
		"-smp", fmt.Sprintf("sockets=%d,cores=%d,threads=%d", sockets, coresPerSocket, threadsPerCore),
		"-m", fmt.Sprintf("%dG", sockets*gibPerNode),
		"-drive", "if=virtio,format=raw,snapshot=on,cache=unsafe,file="+escape(m.system.rootDisk()),
		"-drive", "if=virtio,format=raw,readonly=on,file="+diskFile,
		"-netdev", m.network(),
		"-device", "virtio-net-pci,netdev=net,romfile=",
		"-device", "virtio-rng-pci",
	)
	const cpus = coresPerSocket * threadsPerCore
	for node := range sockets {
		args = append(args,
			"-object", fmt.Sprintf("memory-backend-ram,id=ram%d,size=%dG", node, gibPerNode),
			"-numa", fmt.Sprintf("node,nodeid=%d,memdev=ram%[1]d,cpus=%d-%d", node, node*cpus, (node+1)*cpus-1),
		)
	}
	cmd := exec.Command(qemu, append(args, "-numa", "dist,src=0,dst=1,val=21")...)
	cmd.Dir = m.dir
	return cmd
}

func (m machine) network() string {
	// QEMU's guestfwd to a TCP address carries only one connection. Given a command, it
	// runs the command for each connection.
	relay := fmt.Sprintf("'%s' nc 127.0.0.1 %d", escape(m.system.busybox()), m.plane.Port)
	return strings.Join([]string{
		"user,id=net,restrict=on,ipv6=off",
		"net=" + networkCIDR,
		"host=" + gatewayIP,
		fmt.Sprintf("hostfwd=tcp:127.0.0.1:%d-%s:%d", m.shellPort, nodeIP, shell.GuestPort),
		fmt.Sprintf("hostfwd=tcp:127.0.0.1:%d-%s:%[1]d", m.kubeletPort, nodeIP),
		fmt.Sprintf("guestfwd=tcp:%s:443-cmd:%s", controlplane.ServiceIP, relay),
	}, ",")
}

func (m machine) kernelArgs() []string {
	return append([]string{
		"systemd.unit=testbed.target",
		m.hugepageArgs(),
		// Fixed addresses let the emulator reuse the code that it has translated.
		"nokaslr norandmaps",
		// These save emulated CPU time, or keep the kernel from taking slowness for a
		// fault.
		"mitigations=off audit=0 apparmor=0 init_on_alloc=0 cryptomgr.notests numa_balancing=disable ipv6.disable=1",
		"nowatchdog no_timer_check tsc=reliable rcupdate.rcu_cpu_stall_suppress=1",
		"systemd.setenv=GOMAXPROCS=1 systemd.setenv=GOGC=400 systemd.mask=timers.target",
	}, m.KernelArgs...)
}

// hugepageArgs has the kernel set the pages aside at boot. Later it would seldom find a
// free gibibyte in one piece.
func (m machine) hugepageArgs() string {
	const pool = "hugepagesz=%s hugepages=0:%d,1:%[2]d"
	args := fmt.Sprintf(pool, "2M", hugepagesPerNode)
	if m.GiganticPages > 0 {
		args += " " + fmt.Sprintf(pool, "1G", m.GiganticPages)
	}
	return args
}

func (m machine) cpuModel() string {
	if m.GiganticPages > 0 {
		return baseCPU + ",pdpe1gb=on"
	}
	return baseCPU
}

func (s system) bootArgs(accelerator, cpu string, kernelArgs []string) []string {
	return []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio",
		"-machine", "q35,sata=off,smbus=off", "-accel", accelerator,
		"-cpu", cpu,
		"-kernel", s.kernel(), "-initrd", s.initramfs(),
		"-append", "console=ttyS0 loglevel=4 " + strings.Join(kernelArgs, " "),
	}
}

// accelerator picks KVM only if it boots the kernel: in a nested VM, /dev/kvm
// can open and yet run nothing.
func (s system) accelerator(ctx context.Context) string {
	choice := os.Getenv(AccelEnv)
	if choice == "kvm" || choice == "" && s.bootsWithKVM(ctx) {
		return "kvm"
	}
	return emulation
}

func (s system) bootsWithKVM(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, kvmProbeTimeout)
	defer cancel()
	args := append(s.bootArgs("kvm", baseCPU, []string{"testbed.probe", "panic=-1"}), "-m", "512M", "-no-reboot")
	console, err := exec.CommandContext(ctx, qemu, args...).Output()
	return err == nil && strings.Contains(string(console), "testbed.probe passed")
}

// escape protects a value within one of QEMU's comma-separated options.
func escape(value string) string {
	return strings.ReplaceAll(value, ",", ",,")
}
