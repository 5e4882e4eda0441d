package sample

import (
	"path/filepath"
	"time"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// Contention says for how long a container could have run and did not, since it started.
type Contention struct {
	// Throttled is the time lost to the container's own CFS quota, plus the time that its pod has lost to the pod's.
	Throttled time.Duration
	// Waited is the time in which a thread waited for a CPU. It is valid only if HasPressure is true.
	Waited      time.Duration
	HasPressure bool
}

// ReadContention reads the [Contention] of the container whose cgroup is at path.
func ReadContention(cgroups cgroup.Tree, path string) (c Contention, err error) {
	for _, level := range []string{filepath.Dir(path), path, cgroup.Inner(path)} {
		stat, err := readTable(filepath.Join(cgroups.Dir(level), "cpu.stat"))
		if err != nil && level == path {
			return Contention{}, err
		}
		c.Throttled += time.Duration(stat["throttled_usec"]) * time.Microsecond
	}
	c.Waited, err = readStall(filepath.Join(cgroups.Dir(path), "cpu.pressure"))
	c.HasPressure = err == nil // A kernel that boots without psi=1 may report none.
	return c, nil
}
