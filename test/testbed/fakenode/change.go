package fakenode

import (
	"errors"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/safefile"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// Mount writes the files of a ConfigMap into the directory of Paths.Config, each
// atomically. The list of node groups is written last, so that it never names a file that
// does not exist yet.
func (n *Node) Mount(files map[string]string) error {
	dir, groups := filepath.Split(n.Paths.Groups)
	var errs error
	for name, content := range files {
		if name != groups {
			errs = errors.Join(errs, safefile.Write(filepath.Join(dir, name), []byte(content), 0o644))
		}
	}
	if content, ok := files[groups]; ok {
		errs = errors.Join(errs, safefile.Write(n.Paths.Groups, []byte(content), 0o644))
	}
	return errs
}

// SetCPUOnline takes a CPU out of sysfs and every cgroup, or puts it back.
func (n *Node) SetCPUOnline(cpu int, online bool) error {
	err := n.cgroups.withhold(func(w *withheld) {
		if online {
			w.offline = w.offline.Minus(mask.Of(cpu))
		} else {
			w.offline.Add(cpu)
		}
	})
	return errors.Join(err, fakesysfs.SetCPUOnline(n.spec, n.Paths.Root, cpu, online))
}

// HostPartition is the cgroup that [Node.MakeHostPartition] makes.
const HostPartition = "/hostrt"

// MakeHostPartition gives cpus to a partition of the host's, which takes them from every other cgroup.
func (n *Node) MakeHostPartition(cpus mask.Set) error {
	files := n.cgroups.defaults()
	files["cpuset.cpus"], files["cpuset.cpus.partition"], files["cgroup.events"] = cpus.String(), "root", events(true)
	if err := n.cgroups.root().child(HostPartition).createWith(files); err != nil {
		return err
	}
	return n.cgroups.withhold(func(w *withheld) { w.inPartition = cpus })
}

// RemoveHostPartition undoes MakeHostPartition.
func (n *Node) RemoveHostPartition() error {
	return errors.Join(
		n.cgroups.withhold(func(w *withheld) { w.inPartition = mask.Set{} }),
		n.cgroups.root().child(HostPartition).remove(),
	)
}

// Kubepods returns the cgroup that holds all pods.
func (n *Node) Kubepods() Cgroup { return n.Kubelet.driver.cgroup(n.cgroups.root(), "kubepods") }

// NarrowKubepods leaves the cgroup of all pods with the machine's CPUs except without.
func (n *Node) NarrowKubepods(without mask.Set) error {
	if err := n.Kubepods().Write("cpuset.cpus", n.Machine.CPUs.Minus(without).String()); err != nil {
		return err
	}
	return n.cgroups.withhold(func(w *withheld) { w.outsideKubepods = without })
}

// RestoreKubepods undoes NarrowKubepods.
func (n *Node) RestoreKubepods() error { return n.NarrowKubepods(mask.Set{}) }
