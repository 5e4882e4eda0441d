package deviceclass

import (
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
)

// ForConfigs returns the DeviceClasses that the chart installs for nodes with the given configurations. There is
// always one class for each tier of exclusive CPUs, and one for far memory. The configurations add one for each CPU
// pool, one for each role, and one for reclaimed time if that is on. No two classes have the same name.
func ForConfigs(configs ...v1alpha1.NodeConfig) (classes []*resourceapi.DeviceClass) {
	add := func(name, expression string) {
		if !slices.ContainsFunc(classes, func(c *resourceapi.DeviceClass) bool { return c.Name == name }) {
			classes = append(classes, newClass(name, expression))
		}
	}
	add(Dedicated, ofTier(v1alpha1.TierDedicated))
	add(L3, ofTier(v1alpha1.TierL3))
	add(Efficiency, ofTier(v1alpha1.TierEfficiency))
	add(Isolated, ofTier(v1alpha1.TierIsolated))
	add(FarMemory, ofTier(v1alpha1.TierFarMemory))
	for _, cfg := range configs {
		for _, pool := range cfg.Pools {
			add(Pool(pool.Name), ofTier(v1alpha1.TierShared)+andAttributeIs(v1alpha1.AttributePool, pool.Name))
		}
		if cfg.Reclaimed {
			add(Reclaimed, ofTier(v1alpha1.TierReclaimed))
		}
		for _, role := range cfg.Roles {
			add(Role(role.Name), ofTier(v1alpha1.TierDedicated)+andAttributeIs(v1alpha1.AttributeRole, role.Name))
		}
	}
	return classes
}

// quietConfig is the ClaimConfig of [QuietClass].
const quietConfig = `{"apiVersion":"` + v1alpha1.APIVersion + `","kind":"` + v1alpha1.ClaimConfigKind + `",` +
	`"tuning":{"interrupts":"Move","loadBalancing":"Disabled","wakeLatency":"0s"}}`

// QuietClass returns the DeviceClass that the chart installs with quiet.enabled.
func QuietClass() *resourceapi.DeviceClass {
	class := newClass(Quiet, ofTier(v1alpha1.TierDedicated))
	opaque := &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName}
	opaque.Parameters.Raw = []byte(quietConfig)
	class.Spec.Config = []resourceapi.DeviceClassConfiguration{{Opaque: opaque}}
	return class
}

// attributes is the CEL expression for the map of a device's attributes in this driver's domain.
const attributes = `device.attributes["` + v1alpha1.DriverName + `"]`

// ofTier returns a CEL expression that is true for this driver's devices of a tier.
func ofTier(tier v1alpha1.Tier) string {
	return fmt.Sprintf("device.driver == %q && %s.%s == %q", v1alpha1.DriverName, attributes, v1alpha1.AttributeTier, tier)
}

// andAttributeIs returns a clause to append to a CEL expression. The clause requires a device attribute to have the
// given value. It first tests that the attribute exists: during an upgrade some nodes' devices lack it, and a
// selector that hits an evaluation error on one node keeps the pod off all nodes.
func andAttributeIs(attribute, value string) string {
	return fmt.Sprintf(" && has(%[1]s.%[2]s) && %[1]s.%[2]s == %[3]q", attributes, attribute, value)
}

// BesideResource returns a selector for the devices of the NUMA nodes that have a device plugin's resource.
func BesideResource(name string) resourceapi.DeviceSelector {
	domain, id, _ := strings.Cut(offer.ResourceAttribute(name), "/")
	expression := fmt.Sprintf("has(device.attributes[%q].%s)", domain, id)
	return resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}
}

func newClass(name, expression string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		APIVersion: resourceapi.SchemeGroupVersion.String(),
		Kind:       "DeviceClass",
		Name:       name,
		Spec: resourceapi.DeviceClassSpec{
			Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}},
		},
	}
}
