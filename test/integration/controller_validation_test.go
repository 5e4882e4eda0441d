package integration

import (
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func requestFrom(class string, capacity resourceapi.QualifiedName) resourceapi.DeviceRequest {
	r := request("main", amounts{capacity: "2"})
	r.Exactly.DeviceClassName = class
	return r
}

// classOf returns an admin's class of this driver, with a ClaimConfig.
func classOf(name, fields string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{Name: name, Spec: resourceapi.DeviceClassSpec{
		Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: `device.driver == "dra.numa"`}}},
		Config:    []resourceapi.DeviceClassConfiguration{{DeviceConfiguration: claimConfig(fields).DeviceConfiguration}},
	}}
}

func (c *controlled) testValidation(t *testing.T) {
	api := c.Client.ResourceV1()
	_, err := api.DeviceClasses().Create(t.Context(), classOf("fast", `"threads": "Tight"`), metav1.CreateOptions{})
	refused(t, err, "Tight", "Pack")
	_, err = api.DeviceClasses().Create(t.Context(), classOf("fast", `"threads": "Pack"`), metav1.CreateOptions{})
	must(t, err)
	_, err = c.Kubectl(t.Context(), "patch", "deviceclass/stored", "--type=merge", `--patch={"metadata": {"finalizers": ["example.com/hold"]}}`)
	must(t, err)

	for _, test := range []struct {
		name    string
		devices resourceapi.DeviceClaim
		want    string
	}{
		{"right names", claimOf(request("main", amounts{"cpu": "2", "hugepages2Mi": "2Mi"})), ""},
		{"nothing", resourceapi.DeviceClaim{}, ""},
		{"another driver's", claimOf(requestFrom("gpu.example.com", "cpus")), ""},
		{"a pod's spelling", claimOf(requestFrom(driver, "hugepages-2Mi")), "write hugepages2Mi"},
		{"an admin's class", claimOf(requestFrom("fast", "dra.numa/cpu")), "write cpu"},
		{"a subrequest", claimOf(resourceapi.DeviceRequest{Name: "main", FirstAvailable: []resourceapi.DeviceSubRequest{subrequest("one", 1, amounts{"cpus": "2"})}}), "write cpu"},
		{"a bad config", resourceapi.DeviceClaim{Config: []resourceapi.DeviceClaimConfiguration{claimConfig(`"thread": "Pack"`)}}, `did you mean "threads"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			meta, spec := metav1.ObjectMeta{Name: "trial"}, resourceapi.ResourceClaimSpec{Devices: test.devices}
			_, errClaim := api.ResourceClaims(metav1.NamespaceDefault).Create(t.Context(), &resourceapi.ResourceClaim{ObjectMeta: meta, Spec: spec}, dryRun)
			_, errTemplate := api.ResourceClaimTemplates(metav1.NamespaceDefault).Create(t.Context(),
				&resourceapi.ResourceClaimTemplate{ObjectMeta: meta, Spec: resourceapi.ResourceClaimTemplateSpec{Spec: spec}}, dryRun)
			for _, err := range []error{errClaim, errTemplate} {
				if test.want == "" {
					must(t, err)
				} else {
					refused(t, err, test.want)
				}
			}
		})
	}
}
