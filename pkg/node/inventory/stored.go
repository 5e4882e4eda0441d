package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/transition"
)

// storedVersion is the format of [stored] that this release writes.
const storedVersion = 1

// stored is what a restart must not forget. A claim may have been allocated from
// the last offer, whatever the machine and the config say by then.
type stored struct {
	Version int `json:"version"`
	// Config is the text of the last good config.
	Config              []byte   `json:"config,omitempty"`
	KubeletReservedCPUs mask.Set `json:"kubeletReservedCPUs,omitzero"`
	// Ordinary and the devices are those of a [transition.State]. Amounts of
	// memory are left out, because they differ from one boot to the next, and so
	// are reclaimed devices.
	Ordinary mask.Set       `json:"ordinary"`
	Devices  []storedDevice `json:"devices,omitempty"`
	Retiring []storedDevice `json:"retiring,omitempty"`
}

type storedDevice struct {
	Name           string        `json:"name"`
	Tier           v1alpha1.Tier `json:"tier"`
	NUMANode       int           `json:"numaNode"`
	CPUs           mask.Set      `json:"cpus"`
	ThreadsPerCore int           `json:"threadsPerCore"`
	WholeCores     bool          `json:"wholeCores,omitempty"`
	Role           string        `json:"role,omitempty"`
	MaxCPUs        int           `json:"maxCPUs,omitempty"`
	Overcommit     float64       `json:"overcommit,omitempty"`
}

// exists reports whether the node has ever published.
func (s stored) exists() bool { return s.Version != 0 }

func (s stored) state() transition.State {
	if !s.exists() {
		return transition.State{}
	}
	devices := func(from []storedDevice) (to []allocatable.Device) {
		for _, d := range from {
			named, _ := allocatable.Fractional(d.Name)
			to = append(to, allocatable.Device{
				Name: d.Name, Tier: d.Tier, NUMANode: d.NUMANode, CPUs: d.CPUs, ThreadsPerCore: d.ThreadsPerCore, WholeCores: d.WholeCores,
				Role: d.Role, Pool: named.Pool, MaxCPUs: d.MaxCPUs, Overcommit: d.Overcommit,
			})
		}
		return to
	}
	return transition.State{Offer: &allocatable.Offer{Ordinary: s.Ordinary, Devices: devices(s.Devices)}, Retiring: devices(s.Retiring)}
}

func storedDevices(from []allocatable.Device) (to []storedDevice) {
	for _, d := range from {
		if isReclaimed(d.Name) {
			continue
		}
		to = append(to, storedDevice{
			Name: d.Name, Tier: d.Tier, NUMANode: d.NUMANode, CPUs: d.CPUs, ThreadsPerCore: d.ThreadsPerCore, WholeCores: d.WholeCores,
			Role: d.Role, MaxCPUs: d.MaxCPUs, Overcommit: d.Overcommit,
		})
	}
	return to
}

func load(path string) (stored, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return stored{}, nil
	}
	var s stored
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if s.Version > storedVersion {
		err = ledger.ErrNewer
	}
	if err != nil {
		return stored{}, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

// store makes a state durable, which must come before publishing it.
func (inv *Inventory) store(state transition.State) error {
	next := stored{
		Version: storedVersion, KubeletReservedCPUs: inv.kubelet.cpus,
		Ordinary: state.Offer.Ordinary, Devices: storedDevices(state.Offer.Devices), Retiring: storedDevices(state.Retiring),
	}
	if len(inv.target.configText) > 0 {
		next.Config = inv.target.configText
	}
	if reflect.DeepEqual(next, inv.stored) {
		return nil
	}
	data, err := json.Marshal(next)
	if err == nil {
		err = atomicfile.WriteDurably(inv.StateFile, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record the offer: %w", err)
	}
	inv.stored = next
	return nil
}
