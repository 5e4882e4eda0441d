package placement

import (
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

func TestVacatedRecordIsNoClaimOnItsEarlierDevice(t *testing.T) {
	record := &Record{Shares: []Share{{Request: "main", Device: "numa0", Resources: grant.Resources{CPUs: mask.Of(2, 3)}}}}
	if got, want := UsageOf([]*Record{record.Vacate()}), UsageOf(nil); !reflect.DeepEqual(got, want) {
		t.Errorf("usage = %+v, want %+v", got, want)
	}
}
