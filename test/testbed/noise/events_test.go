package noise

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func TestEventsAreThoseOfTheContainersCPUs(t *testing.T) {
	const reading = `      CPU0  CPU1
  4:     7     9   IO-APIC   4-edge   ttyS0
 59: %[1]d  %[2]d  PCI-MSIX-0000:00:01.0   1-edge   virtio0-input.0
LOC: %[1]d  %[3]d  Local timer interrupts
CAL: %[1]d  %[3]d  Function call interrupts
ERR:     0
nonvoluntary_ctxt_switches:	%[2]d
nonvoluntary_ctxt_switches:	%[1]d
`
	before, after := fmt.Sprintf(reading, 10, 20, 30), fmt.Sprintf(reading, 11, 25, 130)
	got, err := between(before, after, mask.Of(1))
	want := Events{
		Interrupts: map[string]int{"virtio0-input.0": 5}, Elsewhere: map[string]int{"ttyS0": 0, "virtio0-input.0": 1},
		Switches: 6, Ticks: 100,
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	if _, err := between(before, after, mask.Of(0, 1, 2)); err == nil {
		t.Error("a container with fewer processes than CPUs counts as polling")
	}
}
