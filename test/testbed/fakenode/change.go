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

// SetCPUOnline takes a CPU out of sysfs and the root cgroup, or puts it back.
func (n *Node) SetCPUOnline(cpu int, online bool) error {
	root := n.cgroups.root()
	cpus, err := root.EffectiveCPUs()
	if err != nil {
		return err
	}
	if online {
		cpus.Add(cpu)
	} else {
		cpus = cpus.Minus(mask.Of(cpu))
	}
	return errors.Join(root.Write("cpuset.cpus.effective", cpus.String()), fakesysfs.SetCPUOnline(n.spec, n.Paths.Root, cpu, online))
}
