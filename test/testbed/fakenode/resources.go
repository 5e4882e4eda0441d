package fakenode

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/containerd/nri/pkg/api"
	oci "github.com/opencontainers/runtime-spec/specs-go"
)

// resourceFiles returns the cgroup files that an OCI runtime writes for resources.
func resourceFiles(resources *oci.LinuxResources) cgroupFiles {
	files := cgroupFiles{}
	if cpus := resources.CPU.Cpus; cpus != "" {
		files["cpuset.cpus"] = cpus
	}
	if mems := resources.CPU.Mems; mems != "" {
		files["cpuset.mems"] = mems
	}
	if quota := resources.CPU.Quota; quota != nil {
		files["cpu.max"] = cpuMax(*quota)
	}
	if limit := resources.Memory.Limit; limit != nil {
		files["memory.max"] = orMax(*limit)
	}
	for _, pages := range resources.HugepageLimits {
		for _, suffix := range []string{".max", ".rsvd.max"} {
			files["hugetlb."+pages.Pagesize+suffix] = fmt.Sprint(pages.Limit)
		}
	}
	maps.Copy(files, resources.Unified)
	return files
}

// unitFiles returns those of files that crun passes to systemd, as properties of a container's scope.
func unitFiles(files cgroupFiles) cgroupFiles {
	known := []string{"cpuset.cpus", "cpuset.mems", "cpu.max", "cpu.weight", "memory.max", "memory.swap.max"}
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(name, value string) bool {
		return !slices.Contains(known, name) || value == cpuMax(0)
	})
	return files
}

// update changes the resources of a running container. containerd writes all of the spec's resources again, and
// CRI-O only those of the update.
func (r *Runtime) update(c *Container, change *api.LinuxResources) error {
	written := c.Spec.Linux.Resources
	adjustResources(written, change)
	if r.kind == CRIO {
		written = noResources()
		adjustResources(written, change)
	}
	files := resourceFiles(written)
	if c.Leaf == c.Cgroup {
		return c.Cgroup.writeAll(files)
	}
	return errors.Join(c.Cgroup.writeAll(unitFiles(files)), c.Leaf.writeAll(files))
}

func noResources() *oci.LinuxResources {
	return &oci.LinuxResources{
		CPU:     &oci.LinuxCPU{Period: new(uint64(cfsPeriod))},
		Memory:  &oci.LinuxMemory{},
		Unified: map[string]string{},
	}
}
