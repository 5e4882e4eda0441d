package fakenode

import (
	"errors"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Mount puts files of a ConfigMap beside Paths.Config, each in one step. The list
// of groups comes last, so that it never names a file that is still to come.
func (n *Node) Mount(files map[string]string) error {
	dir, groups := filepath.Split(n.Paths.Groups)
	var errs error
	for name, content := range files {
		if name != groups {
			errs = errors.Join(errs, atomicfile.Write(filepath.Join(dir, name), []byte(content), 0o644))
		}
	}
	if content, ok := files[groups]; ok {
		errs = errors.Join(errs, atomicfile.Write(n.Paths.Groups, []byte(content), 0o644))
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
	return errors.Join(root.Write("cpuset.cpus.effective", cpus.String()), n.spec.SetCPUOnline(n.Paths.Root, cpu, online))
}
