package publish

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Classes returns the DeviceClass of each tier, as the chart installs them.
func Classes() []*resourceapi.DeviceClass {
	classes := []*resourceapi.DeviceClass{class(v1alpha1.DriverName, v1alpha1.TierDedicated)}
	for _, tier := range []v1alpha1.Tier{v1alpha1.TierL3, v1alpha1.TierEfficiency, v1alpha1.TierIsolated, v1alpha1.TierFarMemory} {
		classes = append(classes, class(string(tier)+"."+v1alpha1.DriverName, tier))
	}
	return classes
}

func class(name string, tier v1alpha1.Tier) *resourceapi.DeviceClass {
	expression := fmt.Sprintf("device.driver == %[1]q && device.attributes[%[1]q].%s == %q", v1alpha1.DriverName, v1alpha1.AttributeTier, tier)
	return &resourceapi.DeviceClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "DeviceClass"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: resourceapi.DeviceClassSpec{
			Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}},
		},
	}
}
