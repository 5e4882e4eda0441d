package machine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// These paths are relative to the hostRoot of [Read].
const (
	// cpuPath is the sysfs directory of the CPUs.
	cpuPath = "sys/devices/system/cpu"
	// nodePath is the sysfs directory of the NUMA nodes.
	nodePath = "sys/devices/system/node"
	// machinePoolsPath is the sysfs directory of the machine-wide hugepage pools.
	machinePoolsPath = "sys/kernel/mm/hugepages"
)

// Read describes the machine whose sys/ and proc/meminfo are under hostRoot.
//
// Some kernels and firmware omit files or contradict themselves. Read then makes a guess, and adds
// it to [Machine.Warnings]. A file that exists but cannot be read or parsed is an error.
func Read(hostRoot string) (*Machine, error) {
	r := newReader(hostRoot)
	steps := []func() error{r.readCPUs, r.readCores, r.readEfficiency, r.readL3Caches, r.readSockets, r.readNUMANodes}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, fmt.Errorf("read topology: %w", err)
		}
	}
	r.machine.L3CacheIDs = r.l3CacheIDs()
	r.readNICs()
	return &r.machine, nil
}

// reader is the state of one call of [Read]: the directories to read from, and the [Machine] so far.
type reader struct {
	root, cpuDir, nodeDir dir
	machine               Machine
}

func newReader(hostRoot string) *reader {
	root := dir(hostRoot)
	return &reader{root: root, cpuDir: root.sub(cpuPath), nodeDir: root.sub(nodePath)}
}

func (r *reader) warn(format string, args ...any) {
	r.machine.Warnings = append(r.machine.Warnings, fmt.Sprintf(format, args...))
}

func (r *reader) readCPUs() error {
	present, err := r.cpuDir.ids("cpu")
	if err != nil {
		return err
	}
	online, err := r.cpuDir.list("online")
	if missing(err) && !present.IsZero() {
		r.warn("the kernel does not list the online CPUs; assuming that all of %s are", present)
		online, err = present, nil
	}
	if optional(err) != nil {
		return err
	}
	if online.IsZero() {
		return fmt.Errorf("no online CPU under %s; the host root must be a directory that holds sys/ and proc/",
			r.cpuDir)
	}
	isolated, err := r.cpuDir.list("isolated")
	r.machine.CPUs = online
	r.machine.Offline = present.Minus(online)
	r.machine.Isolated = isolated.Intersect(online)
	return optional(err)
}

// group divides the online CPUs into sets that share something, such as a core or a cache. The callback peersOf is
// given a CPU's sysfs directory, and reads from a file there which CPUs are in the same set. If the files put a CPU in
// several sets, the CPU stays in the first set.
//
// The result "unknown" has the CPUs that end up in no set. That happens to a CPU if its own file is missing and no
// other CPU's file lists it.
func (r *reader) group(peersOf func(cpu dir) (mask.Set, error)) (groups []mask.Set, unknown mask.Set, err error) {
	groups, unknown = []mask.Set{}, r.machine.CPUs
	for cpu := range r.machine.CPUs.All() {
		if !unknown.Has(cpu) {
			continue
		}
		peers, err := peersOf(r.cpuDir.sub("cpu%d", cpu))
		if missing(err) {
			continue
		}
		if err != nil {
			return nil, mask.Set{}, err
		}
		peers.Add(cpu)
		groups = append(groups, peers.Intersect(unknown))
		unknown = unknown.Minus(peers)
	}
	return groups, unknown, nil
}

func sortByFirst(sets []mask.Set) []mask.Set {
	slices.SortFunc(sets, func(a, b mask.Set) int { return a.First() - b.First() })
	return sets
}

func (r *reader) readCores() error {
	cores, unknown, err := r.group(siblingsOf)
	if err != nil {
		return err
	}
	if !unknown.IsZero() {
		r.warn("the kernel names no siblings for CPUs %s; assuming that each is a core", unknown)
	}
	for cpu := range unknown.All() {
		cores = append(cores, mask.Of(cpu))
	}
	r.machine.Cores = sortByFirst(cores)
	return nil
}

func siblingsOf(cpu dir) (mask.Set, error) {
	siblings, err := cpu.cpus("topology/thread_siblings_list", "topology/thread_siblings")
	if missing(err) {
		return cpu.cpus("topology/core_cpus_list", "topology/core_cpus")
	}
	return siblings, err
}

func (r *reader) readSockets() error {
	cpusOf := map[int]mask.Set{}
	for _, core := range r.machine.Cores {
		id, err := r.cpuDir.sub("cpu%d", core.First()).number("topology/physical_package_id")
		if optional(err) != nil {
			return err
		}
		id = max(id, 0) // The kernel writes -1 if the firmware does not say.
		cpusOf[id] = cpusOf[id].Union(core)
	}
	for _, id := range slices.Sorted(maps.Keys(cpusOf)) {
		r.machine.Sockets = append(r.machine.Sockets, Socket{ID: id, CPUs: cpusOf[id]})
	}
	return nil
}
