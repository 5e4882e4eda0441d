package guest

// CgroupDriver says who creates the cgroups of pods and containers.
type CgroupDriver string

// The kubelet's cgroup drivers.
const (
	Systemd  CgroupDriver = "systemd"
	Cgroupfs CgroupDriver = "cgroupfs"
)

// Runtime is an OCI runtime.
type Runtime string

// The OCI runtimes that containerd can be given.
const (
	Runc Runtime = "runc"
	Crun Runtime = "crun"
)

// Kernel is a minor release of Linux.
type Kernel string

// The kernels that a guest can boot.
const (
	Linux612 Kernel = "6.12"
	Linux61  Kernel = "6.1"
)

// Options configures a node. The zero value is a usual one.
type Options struct {
	// Kernel defaults to Linux612.
	Kernel Kernel
	// Runtime defaults to Runc.
	Runtime Runtime
	// Kubelet and Containerd name other minor releases that test/tools pins, such as "1.36"
	// and "2.2".
	Kubelet, Containerd string
	// CgroupDriver defaults to Systemd.
	CgroupDriver CgroupDriver
	// KubeletConfig is YAML with KubeletConfiguration fields, which override
	// the testbed's own.
	KubeletConfig string
	// GiganticPages is the number of 1Gi pages on each NUMA node. The machine gets that much
	// more memory, so its ordinary memory stays about the same.
	GiganticPages int
	// ExtraNICs is the number of further NICs, from eth1 on. They are down, and each leads only to a gateway of its own,
	// which answers pings: 10.97.N.1 in 10.97.N.0/24 for ethN.
	ExtraNICs int
	// KernelArgs are added to the kernel's command line.
	KernelArgs []string
	// FeatureGates are the kubelet's.
	FeatureGates map[string]bool
}
