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
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// bundleDir is the one directory that a support bundle unpacks into. See [WriteBundle].
const bundleDir = "dranuma-bundle"

// cpuNodeLinks matches the link in sysfs from each CPU to its NUMA node, such as cpu3/node0. A support bundle needs the
// names of these links: if the firmware lists a CPU in several NUMA nodes, [machine.Read] chooses the NUMA node that
// the CPU's link names.
const cpuNodeLinks = "sys/devices/system/cpu/cpu[0-9]*/node[0-9]*"

// WriteBundle writes a support bundle: a gzipped tar archive of the report, the driver's files, the pods' cgroup
// values, and the parts of sysfs and procfs that describe the machine. The bundle's "machine" directory can be given
// to --host-root. A bundle holds the names of pods and claims, but no credentials and nothing from inside a pod.
//
// Files that cannot be read are left out, so an error means that the archive could not be written.
func WriteBundle(w io.Writer, paths node.Paths, report Report) error {
	zipped := gzip.NewWriter(w)
	b := bundle{archive: tar.NewWriter(zipped), now: time.Now()}
	b.write(&tar.Header{Name: path.Join(bundleDir, "report.txt"), Mode: 0o644}, []byte(report.String()))
	b.copy("machine", paths.HostRoot, machine.Files(paths.HostRoot))
	for _, link := range glob(paths.HostRoot, cpuNodeLinks) {
		b.write(&tar.Header{Typeflag: tar.TypeDir, Name: path.Join(bundleDir, "machine", link) + "/", Mode: 0o755}, nil)
	}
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

	// Errors are ignored here, because the report already says so if the cgroups cannot be listed.
	cgroups := paths.Host().Cgroups
	dirs, _ := cgroups.AbovePods()
	pods, _ := cgroups.Pods()
	for _, pod := range pods {
		dirs = append(dirs, pod.Path)
		containers, _ := cgroups.Children(pod.Path)
		for _, name := range containers {
			dirs = append(dirs, pod.Container(name), cgroup.Inner(pod.Container(name)))
		}
	}
	for _, dir := range dirs {
		b.copyMatches(path.Join("cgroups", dir), cgroups.Dir(dir),
			"cgroup.events", "cpuset.*", "cpu.max", "cpu.stat", "memory.max", "memory.swap.max", "hugetlb.*.max")
	}
	return errors.Join(b.err, b.archive.Close(), zipped.Close())
}

// bundle is a tar archive that is being written. It keeps its first error in err, and ignores all writes after that.
type bundle struct {
	archive *tar.Writer
	now     time.Time
	err     error
}

// copyMatches adds to the archive each file that matches any of the patterns. The "from" parameter is the files'
// directory on disk, and the "to" parameter is their directory in the archive.
func (b *bundle) copyMatches(to, from string, patterns ...string) {
	for _, pattern := range patterns {
		b.copy(to, from, glob(from, pattern))
	}
}

// copy adds the named files to the archive. The parameter "from" is their directory on disk, and the parameter "to" is
// their directory in the archive. It skips files that it cannot read, because files come and go on a live node, and
// some files in sysfs are write-only.
func (b *bundle) copy(to, from string, names []string) {
	for _, name := range names {
		if data, err := os.ReadFile(filepath.Join(from, name)); err == nil {
			b.write(&tar.Header{Name: path.Join(bundleDir, to, name), Mode: 0o644}, data)
		}
	}
}

// write adds an entry to the archive, after filling in the size and time of its header.
func (b *bundle) write(header *tar.Header, data []byte) {
	header.Size, header.ModTime = int64(len(data)), b.now
	if b.err == nil {
		b.err = b.archive.WriteHeader(header)
	}
	if b.err == nil {
		_, b.err = b.archive.Write(data)
	}
}

// glob returns the paths that match a pattern, relative to dir.
func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // fails only on a malformed pattern
	return names
}
