package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
)

func TestOfferOfVersion1IsRead(t *testing.T) {
	got, err := loadStored("testdata/offer-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	want := transition.State{
		Offer: &offer.Offer{Ordinary: mask.Range(0, 7), Devices: []offer.Device{
			{Name: "numa0", Tier: v1alpha1.TierDedicated, CPUs: mask.Of(2, 3), ThreadsPerCore: 2, WholeCores: true},
		}},
		Retiring: []offer.Device{{Name: "numa1", Tier: v1alpha1.TierDedicated, NUMANode: 1, CPUs: mask.Range(4, 7), ThreadsPerCore: 2}},
	}
	if !reflect.DeepEqual(got.state(), want) || string(got.Config) != "wholeCores: true\n" || got.KubeletReservedCPUs != mask.Of(0, 1) {
		t.Errorf("got %+v", got)
	}
}

func TestNewerOfferIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offer.json")
	if err := os.WriteFile(path, []byte(`{"version":2,"devices":"another shape"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := loadStored(path); !errors.Is(err, ledger.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
