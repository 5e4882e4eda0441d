package simulate

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// tierHints says, for the DeviceClass of each tier, why a node may have no device of that class or how it can get one.
var tierHints = map[string]string{
	deviceclass.Dedicated:  "the reservations leave nothing to offer",
	deviceclass.Quiet:      "the reservations leave nothing to offer",
	deviceclass.L3:         "set l3Devices: true in the NodeConfig",
	deviceclass.Efficiency: "it needs a hybrid processor with efficiency cores that are not reserved",
	deviceclass.Isolated:   "boot the node with isolcpus, naming CPUs that are not reserved",
	deviceclass.FarMemory:  "it needs a NUMA node without CPUs, listed under farMemory.numaNodes in the NodeConfig",
	deviceclass.Reclaimed:  "it needs reclaimed: true in the NodeConfig, and CPUs that have lately been idle",
}

// describeEmptyClass returns the message to the user about a DeviceClass that exists, but selects no device of the
// node.
func (v View) describeEmptyClass(class string) string {
	const selectsNothing = "DeviceClass %s selects no device of this machine; %s"
	hint := tierHints[class]
	if kind, _ := poolOrRole(class); kind != "" {
		hint = "the NodeConfig must give it a NUMA node that has CPUs left"
	}
	switch {
	case hint == "" && v.Live:
		return fmt.Sprintf(selectsNothing, class, "check its selectors, and that its driver runs here")
	case hint == "":
		return fmt.Sprintf(selectsNothing, class, "if it is another driver's, it cannot be simulated")
	case v.Live && class != deviceclass.Reclaimed:
		// A real node may lack the device only for now: the daemon withdraws devices while a change of the NodeConfig or the
		// hardware waits for claims to end. Name the Event that the Node has in that case, so that the user can check.
		hint = fmt.Sprintf("unless the Node has a %s event, %s", v1alpha1.ReasonChangePending, hint)
	}
	return fmt.Sprintf("this machine has no device of class %s; %s", class, hint)
}

// describeUnknownClass returns the message to the user about a DeviceClass that does not exist, with a likely fix.
func (v View) describeUnknownClass(class string) string {
	var known []string
	for _, c := range v.Classes {
		known = append(known, c.Name)
	}
	if kind, name := poolOrRole(class); kind != "" {
		return fmt.Sprintf("there is no %s %q, and so no DeviceClass %s; add it under %[1]ss in the NodeConfig, "+
			"or choose from %[4]s", kind, name, class, strings.Join(known, ", "))
	}
	message := "there is no DeviceClass " + class + "; "
	switch meant, misspelt := decode.Closest(class, known); {
	case class == deviceclass.Reclaimed:
		return message + "set reclaimed: true in the NodeConfig"
	case class == deviceclass.Quiet:
		return message + "set the chart's quiet.enabled"
	case misspelt:
		return message + "did you mean " + meant + "?"
	case v.Live && (class == deviceclass.Dedicated || len(known) == 0):
		return message + "install the driver that it belongs to"
	case v.Live || deviceclass.InDomain(class):
		return message + "the classes are " + strings.Join(known, ", ")
	}
	return message + "another driver's class cannot be simulated, and one of your own for " + v1alpha1.DriverName +
		" must be in the files"
}

// poolOrRole tells from a DeviceClass's name whether the class stands for a pool or a role of the NodeConfig. kind is
// "pool" or "role", and name is the pool's or role's name. For any other class, both are empty.
func poolOrRole(class string) (kind, name string) {
	if pool, ok := deviceclass.PoolOf(class); ok {
		return "pool", pool
	}
	if role, ok := deviceclass.RoleOf(class); ok {
		return "role", role
	}
	return "", ""
}
