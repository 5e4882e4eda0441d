package doctor

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/daemon"
	"github.com/dranuma/dranuma/pkg/topology"
)

// bundleDir is the one directory that a bundle unpacks into.
const bundleDir = "dranuma-bundle"

// cpuNodeLinks matches the links from CPUs to their NUMA nodes. Their names
// decide where the firmware puts a CPU in several.
const cpuNodeLinks = "sys/devices/system/cpu/cpu[0-9]*/node[0-9]*"

// WriteBundle writes a gzipped tar of the report, the driver's records, the pods'
// cgroup values and the machine, whose directory works as a host root. It holds
// the names of pods and claims, but no credentials and nothing from inside a pod.
func WriteBundle(w io.Writer, paths daemon.Paths, report Report) error {
	zipped := gzip.NewWriter(w)
	b := bundle{archive: tar.NewWriter(zipped), now: time.Now()}
	b.add("report.txt", []byte(report.String()))
	b.copy("machine", paths.HostRoot, topology.Files(paths.HostRoot))
	b.addDirs("machine", paths.HostRoot, cpuNodeLinks)
	b.copyMatches("ledger", paths.LedgerDir(), "*")
	b.copyMatches(".", filepath.Dir(paths.OfferFile()), filepath.Base(paths.OfferFile()))
	b.copyMatches("cdi", paths.CDIRoot, v1alpha1.DriverName+"_*")
	b.copyMatches("roster", paths.RunDir, "*.json", "*/*")
	if paths.GroupsFile != "" {
		b.copyMatches("config", filepath.Dir(paths.GroupsFile), "group*.yaml")
	}
	if paths.ConfigFile != "" {
		b.copy("config", filepath.Dir(paths.ConfigFile), []string{filepath.Base(paths.ConfigFile)})
	}

	// A tree that cannot be listed is a finding of the report.
	cgroups := paths.Node().Cgroups
	dirs, _ := cgroups.AbovePods()
	pods, _ := cgroups.Pods()
	for _, pod := range pods {
		dirs = append(dirs, pod.Path)
		containers, _ := cgroups.Children(pod.Path)
		for _, name := range containers {
			dirs = append(dirs, pod.Container(name))
		}
	}
	for _, dir := range dirs {
		b.copyMatches(path.Join("cgroups", dir), cgroups.Dir(dir), "cgroup.events", "cpuset.*", "cpu.max", "cpu.stat", "memory.max", "hugetlb.*.max")
	}
	return errors.Join(b.err, b.archive.Close(), zipped.Close())
}

// bundle is an archive that stops at its first error.
type bundle struct {
	archive *tar.Writer
	now     time.Time
	err     error
}

func (b *bundle) copyMatches(to, from string, patterns ...string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(from), pattern) // fails only on a bad pattern
		b.copy(to, from, names)
	}
}

// copy leaves out what it cannot read: files come and go on a live node, and
// some in sysfs can only be written.
func (b *bundle) copy(to, from string, names []string) {
	for _, name := range names {
		if data, err := os.ReadFile(filepath.Join(from, name)); err == nil {
			b.add(path.Join(to, name), data)
		}
	}
}

// addDirs adds an empty directory for each match.
func (b *bundle) addDirs(to, from, pattern string) {
	names, _ := fs.Glob(os.DirFS(from), pattern) // fails only on a bad pattern
	for _, name := range names {
		if b.err == nil {
			b.err = b.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(bundleDir, to, name) + "/", Mode: 0o755, ModTime: b.now})
		}
	}
}

func (b *bundle) add(name string, data []byte) {
	if b.err == nil {
		b.err = b.archive.WriteHeader(&tar.Header{Name: path.Join(bundleDir, name), Mode: 0o644, Size: int64(len(data)), ModTime: b.now})
	}
	if b.err == nil {
		_, b.err = b.archive.Write(data)
	}
}
