package preflight

import (
	"errors"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
)

func TestDroppedFieldNamesTheGateAndTheFix(t *testing.T) {
	const want = "the feature gate DRAConsumableCapacity is off, so one claim would take a whole NUMA node; " +
		"set --feature-gates=DRAConsumableCapacity=true on the API server, the scheduler and the kubelet"
	stored := &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{Devices: []resourceapi.Device{{Name: "numa0"}}}}
	err := Dropped(stored, stored)
	if !errors.As(err, new(*GateError)) || !errors.As(err, new(*Error)) || err.Error() != want {
		t.Errorf("got %v, want an Error that wraps a GateError and says %q", err, want)
	}
}
