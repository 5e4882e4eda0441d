package topology

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
)

// The directories of a host root.
const (
	cpuPath          = "sys/devices/system/cpu"
	nodePath         = "sys/devices/system/node"
	machinePoolsPath = "sys/kernel/mm/hugepages"
)

// Read describes the machine whose sys/ and proc/meminfo are under hostRoot.
//
// What kernels and firmware are known to leave out or contradict is guessed,
// with a warning. A file that is there but cannot be read or parsed is an error.
func Read(hostRoot string) (*Machine, error) {
	r := newReader(hostRoot)
	for _, step := range []func() error{r.readCPUs, r.readCores, r.readEfficiency, r.readL3Caches, r.readSockets, r.readNUMANodes} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("read topology: %w", err)
		}
	}
	r.machine.L3CacheIDs = r.l3CacheIDs()
	r.readNICs()
	return &r.machine, nil
}

// reader fills in a Machine step by step.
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
		return fmt.Errorf("no online CPU under %s; the host root must be a directory that holds sys/ and proc/", r.cpuDir)
	}
	isolated, err := r.cpuDir.list("isolated")
	r.machine.CPUs = online
	r.machine.Offline = present.Minus(online)
	r.machine.Isolated = isolated.Intersect(online)
	return optional(err)
}

// group splits the online CPUs into the sets that peersOf names. A CPU stays in
// the first set that names it. Those for which peersOf finds no file, and that
// no other names, are returned as unknown.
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
