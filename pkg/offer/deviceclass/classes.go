package publish

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Classes returns the DeviceClasses that the chart installs for nodes with the
// given configurations.
func Classes(configs ...v1alpha1.NodeConfig) []*resourceapi.DeviceClass {
	classes := []*resourceapi.DeviceClass{class("", ofTier(v1alpha1.TierDedicated))}
	add := func(prefix, expression string) {
		if c := class(prefix, expression); !slices.ContainsFunc(classes, func(o *resourceapi.DeviceClass) bool { return o.Name == c.Name }) {
			classes = append(classes, c)
		}
	}
	for _, tier := range []v1alpha1.Tier{v1alpha1.TierL3, v1alpha1.TierEfficiency, v1alpha1.TierIsolated, v1alpha1.TierFarMemory} {
		add(string(tier)+".", ofTier(tier))
	}
	for _, cfg := range configs {
		for _, pool := range cfg.Pools {
			add(pool.Name+".pool.", ofTier(v1alpha1.TierShared)+and(v1alpha1.AttributePool, pool.Name))
		}
		if cfg.Reclaimed {
			add(string(v1alpha1.TierReclaimed)+".", ofTier(v1alpha1.TierReclaimed))
		}
		for _, role := range cfg.Roles {
			add(role.Name+".role.", ofTier(v1alpha1.TierDedicated)+and(v1alpha1.AttributeRole, role.Name))
		}
	}
	return classes
}

func ofTier(tier v1alpha1.Tier) string {
	return fmt.Sprintf("device.driver == %q && device.attributes[%[1]q].%s == %q", v1alpha1.DriverName, v1alpha1.AttributeTier, tier)
}

// and looks for the attribute first. While the daemons are being upgraded some
// nodes lack it, and a selector that fails on one node stops the pod on all.
func and(attribute, value string) string {
	return fmt.Sprintf(" && has(device.attributes[%[1]q].%[2]s) && device.attributes[%[1]q].%[2]s == %[3]q", v1alpha1.DriverName, attribute, value)
}

func class(prefix, expression string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "DeviceClass"},
		ObjectMeta: metav1.ObjectMeta{Name: prefix + v1alpha1.DriverName},
		Spec: resourceapi.DeviceClassSpec{
			Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}},
		},
	}
}
