package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// storedVersion is the format version that this release writes into offer.json, the file that keeps the last offer
// across restarts.
const storedVersion = 1

// stored is the content of offer.json: what the inventory must remember across a restart. It has
// the last offer, because claims may have been allocated from that offer, whatever the machine and
// the NodeConfig say after the restart.
type stored struct {
	Version int `json:"version"`
	// Config is the text of the last NodeConfig that was valid for this node.
	Config              []byte   `json:"config,omitempty"`
	KubeletReservedCPUs mask.Set `json:"kubeletReservedCPUs,omitzero"`
	// KubeletMilliCPU has the last known amounts of CPU that the kubelet reserves and that it leaves allocatable. The
	// choice of reserved CPUs depends on these amounts. Without them, a restarted daemon could choose different reserved
	// CPUs until it had read the Node, and would move pods to match.
	KubeletMilliCPU *offer.Budget `json:"kubeletMilliCPU,omitempty"`
	// Ordinary is the set of CPUs that ordinary pods may use, before held CPUs and the CPUs of pools are taken out.
	Ordinary mask.Set `json:"ordinary"`
	// Devices are the offered devices. Their amounts of memory are left out, because those differ from one boot to the
	// next. Devices for reclaimed time are left out too, because they promise no CPUs.
	Devices []storedDevice `json:"devices,omitempty"`
	// Retiring are the devices, or parts of devices, that have left the offer while earlier claims may still use them.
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

// exists reports whether the file with the last offer (offer.json) was found, which means that the node has published
// an offer before.
func (s stored) exists() bool { return s.Version != 0 }

func (s stored) state() transition.State {
	if !s.exists() {
		return transition.State{}
	}
	devices := func(from []storedDevice) (to []offer.Device) {
		for _, d := range from {
			// The saved offer has no field for a CPU pool's name, so the name is parsed from the name of the pool's device.
			named, _ := offer.ParseFractionalName(d.Name)
			to = append(to, offer.Device{
				Name: d.Name, Tier: d.Tier, NUMANode: d.NUMANode, CPUs: d.CPUs, ThreadsPerCore: d.ThreadsPerCore,
				WholeCores: d.WholeCores, Role: d.Role, Pool: named.Pool, MaxCPUs: d.MaxCPUs, Overcommit: d.Overcommit,
			})
		}
		return to
	}
	offered := &offer.Offer{Ordinary: s.Ordinary, Devices: devices(s.Devices)}
	return transition.State{Offer: offered, Retiring: devices(s.Retiring)}
}

func storedDevices(from []offer.Device) (to []storedDevice) {
	for _, d := range from {
		if d.Tier != v1alpha1.TierReclaimed {
			to = append(to, storedDevice{
				Name: d.Name, Tier: d.Tier, NUMANode: d.NUMANode, CPUs: d.CPUs, ThreadsPerCore: d.ThreadsPerCore,
				WholeCores: d.WholeCores, Role: d.Role, MaxCPUs: d.MaxCPUs, Overcommit: d.Overcommit,
			})
		}
	}
	return to
}

// loadStored reads offer.json, the file that keeps the last offer across restarts. A missing file gives the zero value.
// The error matches [ledger.ErrNewer] if a newer release wrote the file.
func loadStored(path string) (stored, error) {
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

// saveState writes an offer and its retiring devices durably to offer.json, unless the file has them already. An offer
// must be saved before it is published, so that a restarted daemon knows what may have been allocated.
func (inv *Inventory) saveState(state transition.State) error {
	next := stored{
		Version: storedVersion, KubeletReservedCPUs: inv.kubelet.cpus, Ordinary: state.Offer.Ordinary,
		KubeletMilliCPU: inv.target.inputs.kubelet.MilliCPU,
		Devices:         storedDevices(state.Offer.Devices), Retiring: storedDevices(state.Retiring),
	}
	if len(inv.target.configText) > 0 {
		next.Config = inv.target.configText
	}
	if reflect.DeepEqual(next, inv.stored) {
		return nil
	}
	data, err := json.Marshal(next)
	if err == nil {
		err = safefile.WriteDurably(inv.StateFile, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record the offer: %w", err)
	}
	inv.stored = next
	return nil
}
