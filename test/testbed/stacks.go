package testbed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/test/testbed/guest"
)

// Stack is the software of a cluster. Its zero value is the usual testbed.
type Stack struct {
	// Kubernetes and Containerd name other minor releases that test/tools pins.
	Kubernetes, Containerd string
	Kernel                 guest.Kernel
	Runtime                guest.Runtime
	CgroupDriver           guest.CgroupDriver
	// IsolCPUs lists CPUs for the kernel to isolate.
	IsolCPUs string
	// GiganticPages is the number of 1Gi pages on each NUMA node.
	GiganticPages int
}

// stacks are those of "make e2e-stacks" and "make e2e-gigantic". The former change several
// parts each, because a boot is slow.
var stacks = map[string]Stack{
	"crun": {Containerd: "2.2", Kernel: guest.Linux612, Runtime: guest.Crun, CgroupDriver: guest.Systemd, IsolCPUs: "12-15"},
	// Kubernetes 1.36 is here because it cannot resize a holder, and a resize matters most under crun.
	"linux-6.1": {Kubernetes: "1.36", Containerd: "2.2", Kernel: guest.Linux61, Runtime: guest.Runc, CgroupDriver: guest.Cgroupfs},
	// With two pages, a claim for one leaves a page that only its limit keeps it from.
	"gigantic": {CgroupDriver: guest.Systemd, GiganticPages: 2},
}

// StackNamed returns a stack of "make e2e-stacks" or "make e2e-gigantic".
func StackNamed(name string) (Stack, error) {
	stack, ok := stacks[name]
	if !ok {
		return Stack{}, fmt.Errorf("there is no stack %q; pick one of %q", name, slices.Sorted(maps.Keys(stacks)))
	}
	return stack, nil
}

// GuestOptions returns the options that boot the stack.
func (s Stack) GuestOptions() guest.Options {
	options := guest.Options{
		Kubelet: s.Kubernetes, Containerd: s.Containerd, Kernel: s.Kernel, Runtime: s.Runtime, CgroupDriver: s.CgroupDriver,
		GiganticPages: s.GiganticPages,
	}
	if s.IsolCPUs != "" {
		options.KernelArgs = []string{"isolcpus=" + s.IsolCPUs}
	}
	return options
}
