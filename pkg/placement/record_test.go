package placement

import (
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func TestVacatedRecordIsNoClaimOnItsEarlierDevice(t *testing.T) {
	record := &Record{Shares: []Share{{Request: "main", Device: "numa0", CPUs: mask.Of(2, 3)}}}
	if got, want := UsageOf([]*Record{record.Vacate()}), UsageOf(nil); !reflect.DeepEqual(got, want) {
		t.Errorf("usage = %+v, want %+v", got, want)
	}
}
