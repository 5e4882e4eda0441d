package topology_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// facts is an entry of expected.json, which other tools produced.
type facts struct {
	CPUs     mask.Set         `json:"cpus"`
	Cores    []mask.Set       `json:"cores"`
	L3Caches []mask.Set       `json:"l3Caches"`
	NUMACPUs map[int]mask.Set `json:"numaCPUs"`
}

var setsByList = cmp.Transformer("list", mask.Set.String)

func TestCapturedMachines(t *testing.T) {
	dir := os.Getenv("DRANUMA_MACHINES")
	if dir == "" && os.Getenv("CI") != "" {
		t.Fatal("CI must set DRANUMA_MACHINES")
	}
	if dir == "" {
		t.Skip("set DRANUMA_MACHINES to a directory of captured machines (*.tar.bz2 and expected.json)")
	}
	var expected map[string]facts
	data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &expected))
	archives, err := filepath.Glob(filepath.Join(dir, "*.tar.bz2"))
	must(t, err)
	if len(archives) < len(expected) {
		t.Fatalf("%s has %d archives for %d expected machines", dir, len(archives), len(expected))
	}

	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.bz2")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			if out, err := exec.Command("tar", "-xjf", archive, "-C", root, "--strip-components=1").CombinedOutput(); err != nil {
				t.Fatalf("unpack: %v: %s", err, out)
			}
			m, err := topology.Read(root)
			must(t, err)
			checkNoCPUOfferedTwice(t, m)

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
}

func checkNoCPUOfferedTwice(t *testing.T, m *topology.Machine) {
	t.Helper()
	offer, err := allocatable.Compute(m, v1alpha1.NodeConfig{}, allocatable.Kubelet{})
	must(t, err)
	left := m.CPUs.Minus(offer.Reserved)
	for _, d := range offer.Devices {
		if !left.Contains(d.CPUs) {
			t.Errorf("%s offers CPUs %s, which are offline, reserved or in another device", d.Name, d.CPUs.Minus(left))
		}
		left = left.Minus(d.CPUs)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
