package quiet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
)

const (
	irqDir = "/proc/irq"
	cpuDir = "/sys/devices/system/cpu"
)

var (
	errNoLatency = errors.New("the kernel has no resume latency for them")
	errNoPolicy  = errors.New("the kernel has no cpufreq policy for them, as in most virtual machines")
)

// host reads and writes the settings of the machine whose /sys and /proc are under this directory.
type host string

// files returns every setting that is a file, in the order in which to write them.
func (h host) files(m *machine.Machine) []plan.Setting {
	byDefault := plan.Setting{Kind: plan.DefaultAffinity, Path: irqDir + "/default_smp_affinity"}
	cpus, err := h.readCPUs(byDefault.Path, mask.ParseHex)
	byDefault.Value, byDefault.Err = cpus.String(), err
	return slices.Concat([]plan.Setting{byDefault}, h.interrupts(), h.power(m))
}

func (h host) interrupts() (settings []plan.Setting) {
	entries, err := os.ReadDir(h.path(irqDir))
	if err != nil {
		return []plan.Setting{{Kind: plan.DefaultAffinity, Path: irqDir, Err: err}}
	}
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		dir := path.Join(irqDir, entry.Name())
		s := plan.Setting{Kind: plan.Affinity, Path: dir + "/smp_affinity_list", IRQ: id, NUMANode: -1}
		affinity, err := h.readCPUs(s.Path, mask.Parse)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The interrupt has just been freed.
		}
		s.Value, s.Err = affinity.String(), err
		// Not every architecture has an effective affinity.
		if s.CPUs, err = h.readCPUs(dir+"/effective_affinity_list", mask.Parse); err != nil {
			s.CPUs = affinity
		}
		text, _ := h.read(dir + "/node")
		if node, err := strconv.Atoi(text); err == nil {
			s.NUMANode = node
		}
		settings = append(settings, s)
	}
	slices.SortFunc(settings, func(a, b plan.Setting) int { return cmp.Compare(a.IRQ, b.IRQ) })
	return settings
}

// power returns the resume latencies and the governors. It includes offline CPUs, which keep both.
func (h host) power(m *machine.Machine) (settings []plan.Setting) {
	var seen mask.Set
	for cpu := range m.CPUs.Union(m.Offline).All() {
		dir := fmt.Sprintf("%s/cpu%d", cpuDir, cpu)
		latency := dir + "/power/pm_qos_resume_latency_us"
		settings = append(settings, h.file(plan.WakeLatency, latency, mask.Of(cpu), errNoLatency))
		if seen.Has(cpu) {
			continue
		}
		// All CPUs of a policy link to the policy's directory, so the lowest one stands for them.
		related, _ := h.readCPUs(dir+"/cpufreq/related_cpus", func(text string) (mask.Set, error) {
			return mask.Parse(strings.Join(strings.Fields(text), ","))
		})
		seen = seen.Union(related)
		cpus := cmp.Or(related.Intersect(m.CPUs), mask.Of(cpu))
		settings = append(settings, h.file(plan.Governor, dir+"/cpufreq/scaling_governor", cpus, errNoPolicy))
	}
	return settings
}

// file reads a setting whose value is the text of a file. If there is no such file, the setting has the given error.
func (h host) file(kind plan.Kind, name string, cpus mask.Set, ifMissing error) plan.Setting {
	value, err := h.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = ifMissing
	}
	return plan.Setting{Kind: kind, Path: name, CPUs: cpus, Value: value, Err: err}
}

// write gives a step's setting its wanted value.
func (h host) write(ctx context.Context, step *plan.Step) error {
	text := step.Want
	switch step.Kind {
	case plan.Bans:
		return h.ban(ctx, step.Path, text)
	case plan.DefaultAffinity:
		cpus, err := mask.Parse(text)
		if err != nil {
			return err
		}
		text = cpus.Hex()
	}
	file, err := os.OpenFile(h.path(step.Path), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text + "\n")
	return cmp.Or(err, file.Close())
}

func (h host) path(name string) string { return filepath.Join(string(h), name) }

func (h host) read(name string) (string, error) {
	data, err := os.ReadFile(h.path(name))
	return strings.TrimSpace(string(data)), err
}

func (h host) readCPUs(name string, parse func(string) (mask.Set, error)) (mask.Set, error) {
	text, err := h.read(name)
	if err != nil {
		return mask.Set{}, err
	}
	return parse(text)
}
