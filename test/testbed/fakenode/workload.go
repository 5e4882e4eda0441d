package fakenode

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Env returns a variable as the workload would see it: the last setting wins.
func (c *Container) Env(name string) string {
	for _, variable := range slices.Backward(c.Spec.Process.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// CPUs returns the CPUs on which the kernel would run the workload now.
func (c *Container) CPUs() (mask.Set, error) { return c.Leaf.EffectiveCPUs() }

// Mems returns the NUMA nodes from which the kernel would give the workload memory now.
func (c *Container) Mems() (mask.Set, error) { return c.Leaf.EffectiveMems() }

// Read returns the value of a cgroup file that counts for the workload. For a limit, that is the lowest in the
// container's cgroups. For any other file it is the value in [Container.Cgroup], which competes with the pod's other
// containers.
func (c *Container) Read(name string) (string, error) {
	outer, err := c.Cgroup.Read(name)
	if !strings.HasSuffix(name, ".max") {
		return outer, err
	}
	inner, innerErr := c.Leaf.Read(name)
	if amount(inner) < amount(outer) {
		return inner, errors.Join(err, innerErr)
	}
	return outer, errors.Join(err, innerErr)
}

// Killed reports whether cgroup.kill was written for the container.
func (c *Container) Killed() (bool, error) {
	outer, err := c.Cgroup.Read("cgroup.kill")
	inner, innerErr := c.Leaf.Read("cgroup.kill")
	return outer == "1" || inner == "1", errors.Join(err, innerErr)
}

func (c *Container) String() string { return "container " + c.Name + " in " + c.Cgroup.Path }

// amount returns the number that a limit starts with, or infinity for "max".
func amount(limit string) float64 {
	var number float64
	if _, err := fmt.Sscan(limit, &number); err != nil {
		return math.Inf(1)
	}
	return number
}
