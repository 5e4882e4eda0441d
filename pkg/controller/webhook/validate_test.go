package webhook

import (
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func validator() Validator {
	class := func(name, driver string) *resourceapi.DeviceClass {
		return &resourceapi.DeviceClass{Name: name, Spec: resourceapi.DeviceClassSpec{
			Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}},
		}}
	}
	return Validator{Classes: fake.NewClientBuilder().WithObjects(class("fast", "dra.numa"), class("gpu", "gpu.example.com")).Build()}
}

func option(class, capacity string) string {
	return fmt.Sprintf("{deviceClassName: %s, capacity: {requests: {%s: 2}}}", class, capacity)
}

func exactly(class, capacity string) string {
	return "{requests: [{exactly: " + option(class, capacity) + "}]}"
}

func configured(driver, fields string) string {
	return fmt.Sprintf("{config: [{opaque: {driver: %s, parameters: {apiVersion: dra.numa/v1alpha1, kind: ClaimConfig, %s}}}]}", driver, fields)
}

func TestValidatorOnClaimsAndTemplates(t *testing.T) {
	for _, test := range []struct{ name, devices, reason string }{
		{"right name", exactly("dra.numa", "hugepages2Mi"), ""},
		{"no capacity", "{requests: [{exactly: {deviceClassName: dra.numa}}]}", ""},
		{"a pod's spelling", exactly("dra.numa", "hugepages-2Mi"), "write hugepages2Mi"},
		{"a smaller unit", exactly("dra.numa", "hugepages2048Ki"), "write hugepages2Mi"},
		{"a domain", exactly("l3.dra.numa", "dra.numa/cpu"), "write cpu"},
		{"nothing like ours", exactly("dra.numa", "bandwidth"), "write cpu, memory or hugepages<Size>"},
		{"an admin's class", exactly("fast", "cpus"), `requests[0].exactly.capacity.requests: Invalid value: "cpus"`},
		{"a subrequest", "{requests: [{firstAvailable: [" + option("gpu", "cpus") + ", " + option("fast", "cpus") + "]}]}", "requests[0].firstAvailable[1]"},
		{"another driver's class", exactly("gpu", "hugepages-2Mi"), ""},
		{"an unknown class", exactly("later", "cpus"), ""},
		{"good config", configured("dra.numa", "threads: Spread"), ""},
		{"bad config", configured("dra.numa", "thread: Spread"), `did you mean "threads"`},
		{"its own tuning", configured("dra.numa", "tuning: {interrupts: Move}"), "tuning: only a DeviceClass may set"},
		{"another driver's config", configured("gpu.example.com", "thread: Spread"), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			spec := "{spec: {devices: " + test.devices + "}}"
			expect(t, validator().Handle(t.Context(), creation(t, "ResourceClaim", spec)), test.reason)
			expect(t, validator().Handle(t.Context(), creation(t, "ResourceClaimTemplate", "{spec: "+spec+"}")), test.reason)
		})
	}
}

func TestValidatorOnUpdatesOfAClass(t *testing.T) {
	const good, bad, worse = "threads: Pack", "threads: Tight", "memoryPolicy: Far"
	for _, test := range []struct{ name, from, to, reason string }{
		{"breaking it", good, bad, "spec.config[0].opaque.parameters"},
		{"leaving it broken", bad, bad, ""},
		{"breaking it anew", bad, worse, "memoryPolicy"},
		{"tuning it", good, "tuning: {interrupts: Move}", ""},
		{"tuning it badly", good, "tuning: {governor: turbo}", "tuning.governor"},
		{"mending it", bad, good, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := creation(t, "DeviceClass", "spec: "+configured("dra.numa", test.to))
			request.Operation = admissionv1.Update
			request.OldObject = creation(t, "DeviceClass", "spec: "+configured("dra.numa", test.from)).Object
			expect(t, validator().Handle(t.Context(), request), test.reason)
		})
	}
}
