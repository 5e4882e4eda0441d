package fakenode

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Cgroup is a directory of plain files that stands for a cgroup.
type Cgroup struct {
	// Path is the name that /proc/<pid>/cgroup shows, such as "/kubepods.slice".
	Path string

	tree *cgroupTree
}

// cgroupFiles holds the contents of a cgroup's files by name.
type cgroupFiles map[string]string

// cgroupTree is a node's cgroup hierarchy. Cgroups appear, change and vanish by
// renaming, so that, as with the kernel's, no reader sees half of one.
type cgroupTree struct {
	paths   Paths
	machine *machine.Machine
	// partitions adds the files of cpuset partitions.
	partitions bool
	cpusets    cpusets
	// changes counts the cgroups that have been made or removed.
	changes atomic.Int64
}

func (t *cgroupTree) root() Cgroup { return Cgroup{Path: "/", tree: t} }

// defaults returns what the kernel puts in a new cgroup.
func (t *cgroupTree) defaults() cgroupFiles {
	files := cgroupFiles{
		"cgroup.controllers": controllers,
		"cgroup.events":      events(false),
		"cpuset.cpus":        "",
		"cpuset.mems":        "",
		"cpu.max":            cpuMax(0),
		"cpu.weight":         "100",
		"cpu.idle":           "0",
		"memory.max":         "max",
		"memory.low":         "0",
		"memory.swap.max":    "max",
		"cgroup.kill":        "",
	}
	if t.partitions {
		files["cpuset.cpus.exclusive"], files["cpuset.cpus.partition"] = "", "member"
	}
	maps.Copy(files, counters())
	maps.Copy(files, t.hugetlb(func(hugepage.Size) string { return "max" }))
	for _, size := range t.machine.PageSizes {
		files["hugetlb."+size.CgroupName()+".current"], files["hugetlb."+size.CgroupName()+".numa_stat"] = "0", "total=0"
	}
	return files
}

// hugetlb returns both limit files of every page size of the machine.
func (t *cgroupTree) hugetlb(limit func(hugepage.Size) string) cgroupFiles {
	files := cgroupFiles{}
	for _, size := range t.machine.PageSizes {
		prefix := "hugetlb." + size.CgroupName()
		files[prefix+".max"] = limit(size)
		files[prefix+".rsvd.max"] = limit(size)
	}
	return files
}

// mount makes an empty hierarchy.
func (t *cgroupTree) mount() error {
	var mems mask.Set
	for _, numaNode := range t.machine.NUMANodes {
		if numaNode.Memory > 0 {
			mems.Add(numaNode.ID)
		}
	}
	return errors.Join(
		writeFile(t.root().file("cgroup.controllers"), controllers+"\n"),
		writeFile(t.root().file("cpuset.cpus.effective"), t.machine.CPUs.String()+"\n"),
		writeFile(t.root().file("cpuset.mems.effective"), mems.String()+"\n"),
		t.startCounters(),
	)
}

// Read returns the content of one of the cgroup's files, without its newline.
func (c Cgroup) Read(name string) (string, error) {
	// A plain file is empty between a writer's truncation and its write. A real cgroup
	// file always has at least a newline, so an empty one is read again.
	for patience := 200; ; patience-- {
		content, err := os.ReadFile(c.file(name))
		if err != nil || len(content) > 0 || patience == 0 {
			return strings.TrimSpace(string(content)), err
		}
		time.Sleep(time.Millisecond)
	}
}

// Write overwrites one of the cgroup's files, as the kubelet or systemd might.
func (c Cgroup) Write(name, value string) error {
	if _, err := os.Stat(c.file(name)); err != nil {
		return err
	}
	staged, err := os.CreateTemp(c.tree.paths.Root, "value")
	if err != nil {
		return err
	}
	_, err = staged.WriteString(value + "\n")
	if err := errors.Join(err, staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), c.file(name))
}

func (c Cgroup) writeAll(files cgroupFiles) error {
	var errs error
	for name, value := range files {
		errs = errors.Join(errs, c.Write(name, value))
	}
	return errs
}

func (c Cgroup) String() string          { return c.Path }
func (c Cgroup) dir() string             { return filepath.Join(c.tree.paths.Cgroup, c.Path) }
func (c Cgroup) file(name string) string { return filepath.Join(c.dir(), name) }

func (c Cgroup) child(name string) Cgroup { return Cgroup{Path: path.Join(c.Path, name), tree: c.tree} }

// Parent returns the cgroup above c.
func (c Cgroup) Parent() Cgroup { return Cgroup{Path: path.Dir(c.Path), tree: c.tree} }

// create makes the cgroup, with values in place of the kernel's defaults.
func (c Cgroup) create(values cgroupFiles) error {
	files := c.tree.defaults()
	for name, value := range values {
		if _, ok := files[name]; !ok {
			return fmt.Errorf("create cgroup %s: the kernel has no file %s", c.Path, name)
		}
		files[name] = value
	}
	return c.createWith(files)
}

// createWith makes the cgroup with the given files, and the effective ones.
func (c Cgroup) createWith(files cgroupFiles) error {
	staging, err := os.MkdirTemp(c.tree.paths.Root, "cgroup")
	if err != nil {
		return err
	}
	for _, list := range cpusetLists {
		if err := os.Symlink(list, filepath.Join(staging, list+effectiveSuffix)); err != nil {
			return err
		}
	}
	for name, value := range files {
		if err := os.WriteFile(filepath.Join(staging, name), []byte(value+"\n"), 0o644); err != nil {
			return err
		}
	}
	return errors.Join(os.Rename(staging, c.dir()), c.tree.settle(), c.recount())
}

// remove removes the cgroup and its descendants.
func (c Cgroup) remove() error {
	trash, err := os.MkdirTemp(c.tree.paths.Root, "cgroup")
	if err != nil {
		return err
	}
	if err := errors.Join(os.Rename(c.dir(), filepath.Join(trash, "removed")), os.RemoveAll(trash)); err != nil {
		return err
	}
	// A watcher expects inotify to report a deletion, as it does for rmdir, but the rename
	// above was reported as a move. So create a link of the same name, and delete that.
	// The link dangles, so to a reader the cgroup stays gone.
	return errors.Join(os.Symlink(trash, c.dir()), os.Remove(c.dir()), c.recount())
}

// recount changes the cgroup.stat of kubepods, as the kernel does when a cgroup below it comes or goes. Nothing reads
// the number in that file, so it is only a serial number.
func (c Cgroup) recount() error {
	for ; c.Path != "/"; c = c.Parent() {
		if strings.HasSuffix(strings.TrimSuffix(c.Path, ".slice"), "kubepods") {
			return writeFile(c.file("cgroup.stat"), fmt.Sprintln("nr_descendants", c.tree.changes.Add(1)))
		}
	}
	return nil
}

// createPopulated is create for a cgroup that has a process from the start.
func (c Cgroup) createPopulated(values cgroupFiles) error {
	files := cgroupFiles{"cgroup.events": events(true)}
	maps.Copy(files, values)
	return c.create(files)
}

const (
	controllers = "cpuset cpu io memory hugetlb pids"
	// cfsPeriod is the kubelet's default period, in microseconds.
	cfsPeriod = 100_000
)

func events(populated bool) string {
	if populated {
		return "populated 1\nfrozen 0"
	}
	return "populated 0\nfrozen 0"
}

func cpuMax(quota int64) string { return fmt.Sprintf("%s %d", orMax(quota), cfsPeriod) }

// orMax formats a limit for a cgroup file. Zero and below mean no limit, which is "max".
func orMax(limit int64) string {
	if limit <= 0 {
		return "max"
	}
	return fmt.Sprint(limit)
}
