package fakenode

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// cpusetLists are the files that have a twin whose name ends in effectiveSuffix.
var cpusetLists = []string{"cpuset.cpus", "cpuset.mems"}

const (
	effectiveSuffix = ".effective"
	// followTick is how often the effective files are brought up to date while the host withholds CPUs.
	followTick = 20 * time.Millisecond
)

// withheld holds the CPUs that the host keeps from pods, by cause.
type withheld struct {
	offline, inPartition, outsideKubepods mask.Set
}

// cpusets keeps the files cpuset.cpus.effective and cpuset.mems.effective.
//
// Each is a link to the list that it derives from, and so follows the driver's writes at once. A link is wrong
// where the host withholds some of the list. Those links give way to plain files,
// which a goroutine keeps up to date. A file can therefore lag one followTick behind a write of withheld CPUs.
// /proc/PID/status never lags.
type cpusets struct {
	mu       sync.Mutex
	withheld withheld
	// following is true while the goroutine runs, and err is its first error.
	following bool
	err       error
}

// EffectiveCPUs returns the CPUs on which the kernel would run the cgroup's processes.
func (c Cgroup) EffectiveCPUs() (mask.Set, error) { return c.effective("cpuset.cpus") }

// EffectiveMems returns the NUMA nodes from which the kernel would give memory to the
// cgroup's processes.
func (c Cgroup) EffectiveMems() (mask.Set, error) { return c.effective("cpuset.mems") }

// effective intersects the cgroup's list with its parent's effective one. Like
// the kernel, it falls back to the parent's if that leaves nothing.
func (c Cgroup) effective(name string) (mask.Set, error) {
	if c.Path == "/" {
		return c.readList(name + effectiveSuffix)
	}
	inherited, err := c.Parent().effective(name)
	if err != nil {
		return mask.Set{}, err
	}
	own, err := c.readList(name)
	if err != nil {
		return mask.Set{}, err
	}
	if !own.Overlaps(inherited) {
		return inherited, nil
	}
	return own.Intersect(inherited), nil
}

func (c Cgroup) readList(name string) (mask.Set, error) {
	list, err := c.Read(name)
	if err != nil {
		return mask.Set{}, err
	}
	// The kernel keeps only the last of two writes that come at once. A plain file keeps the end of the other too, after
	// the first line, if that one was longer.
	list, _, _ = strings.Cut(list, "\n")
	return mask.Parse(list)
}

// withhold changes what the host withholds, and brings every effective file up to date.
func (t *cgroupTree) withhold(change func(*withheld)) error {
	t.cpusets.mu.Lock()
	defer t.cpusets.mu.Unlock()
	w := &t.cpusets.withheld
	change(w)
	if !t.cpusets.following {
		t.cpusets.following = true
		go t.follow()
	}
	left := t.machine.CPUs.Minus(w.offline).Minus(w.inPartition)
	return errors.Join(t.root().Write("cpuset.cpus.effective", left.String()), t.root().settleBelow(*w))
}

// follow settles the tree again and again, until the host withholds nothing.
func (t *cgroupTree) follow() {
	for again := true; again; {
		time.Sleep(followTick)
		err := t.settle()
		t.cpusets.mu.Lock()
		if t.cpusets.err == nil {
			t.cpusets.err = err
		}
		again = t.cpusets.withheld != withheld{}
		t.cpusets.following = again
		t.cpusets.mu.Unlock()
	}
}

// settle brings the effective files up to date. It costs nothing unless the host withholds CPUs.
func (t *cgroupTree) settle() error {
	t.cpusets.mu.Lock()
	defer t.cpusets.mu.Unlock()
	if t.cpusets.withheld == (withheld{}) {
		return nil
	}
	return t.root().settleBelow(t.cpusets.withheld)
}

// unmount ends the following of writes, and returns the first error in it.
func (t *cgroupTree) unmount() error {
	t.cpusets.mu.Lock()
	defer t.cpusets.mu.Unlock()
	t.cpusets.withheld = withheld{}
	return t.cpusets.err
}

// settleBelow settles the cgroup's descendants, and skips those that vanish meanwhile.
func (c Cgroup) settleBelow(w withheld) error {
	entries, errs := os.ReadDir(c.dir())
	for _, entry := range entries {
		// A partition has the CPUs that its parent lacks, so its link is right.
		if child := c.child(entry.Name()); entry.IsDir() && child.Path != HostPartition {
			if err := errors.Join(child.settle(w), child.settleBelow(w)); !errors.Is(err, fs.ErrNotExist) {
				errs = errors.Join(errs, err)
			}
		}
	}
	return errs
}

// settle makes cpuset.cpus.effective a plain file if the cgroup lists a withheld CPU, and otherwise a link. An empty
// list keeps its link, which the driver reads as no restriction.
func (c Cgroup) settle(w withheld) error {
	const list, name = "cpuset.cpus", "cpuset.cpus" + effectiveSuffix
	own, ownErr := c.readList(list)
	effective, effectiveErr := c.EffectiveCPUs()
	info, statErr := os.Lstat(c.file(name))
	if err := errors.Join(ownErr, effectiveErr, statErr); err != nil {
		return err
	}
	isLink := !info.Mode().IsRegular()
	if own.Overlaps(w.offline.Union(w.inPartition).Union(w.outsideKubepods)) {
		if shown, err := c.readList(name); err != nil || shown == effective {
			return err
		}
		return c.Write(name, effective.String())
	}
	if isLink {
		return nil
	}
	staged := filepath.Join(c.tree.paths.Root, "link-"+newID())
	if err := os.Symlink(list, staged); err != nil {
		return err
	}
	return os.Rename(staged, c.file(name))
}
