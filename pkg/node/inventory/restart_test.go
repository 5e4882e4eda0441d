package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

func TestRestartKeepsTheReservedCPUsBeforeTheNodeIsRead(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	records, _, err := ledger.Open(filepath.Join(dir, "ledger"))
	opts := Options{
		HostRoot: dir, ConfigFile: filepath.Join(dir, "config.yaml"), StateFile: filepath.Join(dir, "offer.json"),
		Ledger: records, Reporter: status.New("node", nil, &record.FakeRecorder{}, metrics.New()),
	}
	config := []byte("apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\nstrictReservation: true\n")
	must(errors.Join(err, fakesysfs.Write(synthetic.Spec{Cores: 16}, dir), os.WriteFile(opts.ConfigFile, config, 0o600)))

	first, err := New(t.Context(), opts)
	must(err)
	must(first.updateTarget(t.Context(), &corev1.Node{Status: corev1.NodeStatus{
		Capacity:    corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16")},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("12500m")},
	}}))
	must(first.saveState(transition.Next(first.state, first.target.offer, first.target.machine, first.usage())))

	second, err := New(t.Context(), opts)
	must(err)
	if got := second.FirstPlacer().Offer; got.Reserved != mask.Range(0, 3) || got.Ordinary != mask.Range(4, 15) {
		t.Errorf("CPUs %s are reserved and ordinary pods may use %s, want 0-3 and 4-15", got.Reserved, got.Ordinary)
	}
}
