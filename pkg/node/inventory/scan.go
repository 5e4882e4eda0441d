package inventory

import (
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// periodsPerScan is the most periods that pass between two scans. It bounds how late the offer follows a change that no
// telltale shows, such as a new NIC.
const periodsPerScan = 15

// scan is the last time that everything on the host was read that the offer depends on.
type scan struct {
	at time.Time
	// paths are those of the telltales, which change when a CPU goes offline, a hugepage pool is resized, or the host
	// withholds other CPUs.
	paths     []string
	telltales kernelfile.Telltales
}

// readHost returns the machine, and fills in the inputs that come from sysfs and the host's cgroups. Unless a scan is
// due or the last one failed, they are those of the last target.
func (inv *Inventory) readHost(in *inputs, now time.Time) (m *machine.Machine, err error) {
	m, last := inv.target.machine, &inv.target.inputs
	isOld := now.Sub(inv.scan.at) >= periodsPerScan*inv.Period
	isDue := inv.scan.telltales.Changed(slices.Values(inv.scan.paths)) || isOld
	if !isDue && inv.machineErr == nil && last.cgroupsErr == "" {
		in.machine, in.kubelet.Withheld = last.machine, last.kubelet.Withheld
		return m, nil
	}
	if in.machine, err = machine.Fingerprint(inv.HostRoot); err == nil && (m == nil || in.machine != last.machine) {
		m, err = machine.Read(inv.HostRoot)
	}
	if err != nil {
		return nil, err
	}
	inv.scan.at = now
	inv.scan.paths = slices.Concat(m.Telltales(inv.HostRoot), cgroup.At(inv.HostRoot).WithheldTelltales())
	in.kubelet.Withheld, in.cgroupsErr = inv.withheld(m.CPUs)
	return m, nil
}
