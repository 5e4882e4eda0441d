package simulate

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/spelling"
)

const (
	poolClassSuffix = ".pool." + v1alpha1.DriverName
	roleClassSuffix = ".role." + v1alpha1.DriverName
	reclaimedClass  = "reclaimed." + v1alpha1.DriverName
)

// tierHints says, by class, what a node needs in order to have its devices.
var tierHints = map[string]string{
	v1alpha1.DriverName:                 "the reservations leave nothing to offer",
	"l3." + v1alpha1.DriverName:         "set l3Devices: true in the NodeConfig",
	"efficiency." + v1alpha1.DriverName: "it needs a hybrid processor with efficiency cores that are not reserved",
	"isolated." + v1alpha1.DriverName:   "boot the node with isolcpus, naming CPUs that are not reserved",
	"far-memory." + v1alpha1.DriverName: "it needs a NUMA node without CPUs, listed under farMemory.numaNodes in the NodeConfig",
	reclaimedClass:                      "it needs reclaimed: true in the NodeConfig, and CPUs that have lately been idle",
}

func (v View) describeEmptyClass(name string) string {
	hint := tierHints[name]
	if strings.HasSuffix(name, poolClassSuffix) || strings.HasSuffix(name, roleClassSuffix) {
		hint = "the NodeConfig must give it a NUMA node that has CPUs left"
	}
	switch {
	case hint != "" && v.Live && name != reclaimedClass:
		return fmt.Sprintf("this machine has no device of class %s; unless the Node has a %s event, %s", name, v1alpha1.ReasonChangePending, hint)
	case hint != "":
		return fmt.Sprintf("this machine has no device of class %s; %s", name, hint)
	case v.Live:
		return fmt.Sprintf("DeviceClass %s selects no device of this machine; check its selectors, and that its driver runs here", name)
	}
	return fmt.Sprintf("DeviceClass %s selects no device of this machine; if it is another driver's, it cannot be simulated", name)
}

func (v View) describeUnknownClass(name string) string {
	var known []string
	for _, class := range v.Classes {
		known = append(known, class.Name)
	}
	if pool, ok := strings.CutSuffix(name, poolClassSuffix); ok {
		return fmt.Sprintf("there is no pool %q, and so no DeviceClass %s; add it under pools in the NodeConfig, or choose from %s", pool, name, strings.Join(known, ", "))
	}
	if role, ok := strings.CutSuffix(name, roleClassSuffix); ok {
		return fmt.Sprintf("there is no role %q, and so no DeviceClass %s; add it under roles in the NodeConfig, or choose from %s", role, name, strings.Join(known, ", "))
	}
	if name == reclaimedClass {
		return fmt.Sprintf("there is no DeviceClass %s; set reclaimed: true in the NodeConfig", name)
	}
	if meant, ok := spelling.Closest(name, known); ok {
		return fmt.Sprintf("there is no DeviceClass %s; did you mean %s?", name, meant)
	}
	if v.Live && (name == v1alpha1.DriverName || len(known) == 0) {
		return fmt.Sprintf("there is no DeviceClass %s; install the driver that it belongs to", name)
	}
	if v.Live || strings.HasSuffix(name, "."+v1alpha1.DriverName) {
		return fmt.Sprintf("there is no DeviceClass %s; the classes are %s", name, strings.Join(known, ", "))
	}
	return fmt.Sprintf("there is no DeviceClass %s; another driver's class cannot be simulated, and one of your own for %s must be in the files", name, v1alpha1.DriverName)
}
