package inventory

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// ReadWithheld returns those of the online CPUs that the cgroups below hostRoot keep from all pods. If some cgroups
// cannot be read, it returns what the others withhold together with an error.
func ReadWithheld(hostRoot string, online mask.Set) (withheld offer.Withholdings, err error) {
	found, err := cgroup.At(hostRoot).Withheld(online)
	for _, w := range found {
		withheld = append(withheld, offer.Withholding{CPUs: w.CPUs, Cause: w.String()})
	}
	if err != nil {
		err = fmt.Errorf("cannot tell which CPUs the host withholds from pods, so claims may get such CPUs: %w", err)
	}
	return withheld, err
}

// withheld returns the CPUs that the host keeps from all pods. While some cgroups cannot be read, the CPUs that were
// withheld before stay withheld, and the second result is a warning for the Node.
func (inv *Inventory) withheld(online mask.Set) (withheld offer.Withholdings, warning string) {
	withheld, err := ReadWithheld(inv.HostRoot, online)
	if err == nil {
		return withheld, ""
	}
	last := inv.target.inputs.kubelet.Withheld
	known := func(w offer.Withholding) bool { return slices.Contains(last, w) }
	return slices.Concat(last, slices.DeleteFunc(withheld, known)), err.Error()
}
