package machine_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/test/testbed/captured"
)

// facts is what expected.json says about one captured machine. The values come from other tools,
// not from this package.
type facts struct {
	CPUs     mask.Set         `json:"cpus"`
	Cores    []mask.Set       `json:"cores"`
	L3Caches []mask.Set       `json:"l3Caches"`
	NUMACPUs map[int]mask.Set `json:"numaCPUs"`
}

var setsByList = cmp.Transformer("list", mask.Set.String)

func TestCapturedMachines(t *testing.T) {
	dir := captured.Dir(t)
	var expected map[string]facts
	data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &expected))
	archives, err := filepath.Glob(filepath.Join(dir, "*.tar.bz2"))
	must(t, err)
	if len(archives) < len(expected) {
		t.Fatalf("%s has %d archives for %d expected machines", dir, len(archives), len(expected))
	}

	captured.Each(t, func(t *testing.T, name, root string) {
		m, err := machine.Read(root)
		must(t, err)
		for _, cfg := range configsFor(m) {
			checkNoCPUOfferedTwice(t, m, cfg)
		}
		checkEfficiency(t, name, m)
		_, err = machine.Fingerprint(root)
		must(t, err)

		want, known := expected[name]
		if !known {
			if len(m.Warnings) == 0 {
				t.Error("a machine on which other tools disagree gave no warning")
			}
			return
		}
		got := facts{CPUs: m.CPUs, Cores: m.Cores, L3Caches: m.L3Caches, NUMACPUs: map[int]mask.Set{}}
		for _, node := range m.NUMANodes {
			if !node.CPUs.IsZero() {
				got.NUMACPUs[node.ID] = node.CPUs
			}
		}
		if diff := cmp.Diff(want, got, setsByList); diff != "" {
			t.Errorf("machine (-want +got):\n%s", diff)
		}
	})
}

// checkEfficiency checks the efficiency CPUs of a captured machine. It relies on every hybrid
// machine having "hybrid" in its name and an Intel processor, whose efficiency cores are the cores
// with one thread.
func checkEfficiency(t *testing.T, name string, m *machine.Machine) {
	t.Helper()
	var want mask.Set
	for _, core := range m.Cores {
		if strings.Contains(name, "hybrid") && core.Len() == 1 {
			want = want.Union(core)
		}
	}
	if m.Efficiency != want {
		t.Errorf("efficiency CPUs = %q, want %q", m.Efficiency, want)
	}
}

// configsFor returns every combination of the options that shape devices.
func configsFor(m *machine.Machine) (configs []v1alpha1.NodeConfig) {
	var far mask.Set
	for _, node := range m.NUMANodes {
		if node.CPUs.IsZero() {
			far.Add(node.ID)
		}
	}
	for bits := range 1 << 7 {
		on := func(bit int) bool { return bits>>bit&1 == 1 }
		cfg := v1alpha1.NodeConfig{StrictReservation: on(0), WholeCores: on(1), L3Devices: on(2), NodeAllocatableMapping: on(3)}
		if on(4) {
			cfg.FarMemory.NUMANodes = far.String()
		}
		if on(5) {
			cfg.Reserved = v1alpha1.Reserved{CPUs: mask.Of(m.CPUs.First()).String(), Memory: new(resource.MustParse("64Mi"))}
		}
		if on(6) && len(m.PageSizes) > 0 {
			size := m.PageSizes[0].String()
			cfg.Hugepages = []v1alpha1.HugepagePool{{Size: size, Pages: 2}}
			cfg.Reserved.Hugepages = v1alpha1.HugepageAmounts{size: resource.MustParse(size)}
		}
		configs = append(configs, cfg)
	}
	return configs
}

func checkNoCPUOfferedTwice(t *testing.T, m *machine.Machine, cfg v1alpha1.NodeConfig) {
	t.Helper()
	m, err := offer.Provisioned(m, cfg)
	must(t, err)
	offer, err := offer.Compute(m, cfg, offer.Kubelet{})
	must(t, err)
	left, names := m.CPUs.Minus(offer.Reserved), map[string]bool{}
	for _, d := range offer.Devices {
		if !left.Contains(d.CPUs) || names[d.Name] {
			t.Errorf("%+v: %s is there twice, or its CPUs %s are offline, reserved or in another device", cfg, d.Name, d.CPUs.Minus(left))
		}
		left, names[d.Name] = left.Minus(d.CPUs), true
	}
	if !offer.Ordinary.Overlaps(left.Union(offer.Reserved)) {
		t.Errorf("%+v: claims can take all of the ordinary CPUs %s", cfg, offer.Ordinary)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
