package simulate

import (
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// shortList abridges lists of devices, so that a message stays readable on a large machine.
var shortList = cli.ShortList{Max: 8, And: ", and "}

// describeAmount returns text such as "4 CPUs" or "1Gi of memory".
func describeAmount(name resourceapi.QualifiedName, amount *resource.Quantity) string {
	switch {
	case name != v1alpha1.CapacityCPU:
		return fmt.Sprintf("%s of %s", amount, name)
	case amount.CmpInt64(1) == 0:
		return "1 CPU"
	}
	return fmt.Sprintf("%s CPUs", amount)
}

// describeNeeds returns what a request asks of each device, such as "4 CPUs and 1Gi of memory".
func describeNeeds(option resourceapi.DeviceSubRequest) string {
	var parts []string
	for _, name := range capacityNames(option) {
		parts = append(parts, describeAmount(name, new(option.Capacity.Requests[name])))
	}
	return strings.Join(parts, " and ")
}

// describeFree lists what each device has free of the capacities that a claim asks for.
func describeFree(devices []device, claim *resourceapi.ResourceClaim) string {
	names := sets.New[resourceapi.QualifiedName]()
	for _, request := range claim.Spec.Devices.Requests {
		for _, option := range deviceclass.Options(request) {
			names.Insert(capacityNames(option)...)
		}
	}
	return listFree(devices, sets.List(names))
}

// listFree lists what each device has free of the named capacities. If no device has any of those capacities, it lists
// the names of the devices instead.
func listFree(devices []device, names []resourceapi.QualifiedName) string {
	var items []string
	for _, d := range devices {
		var parts []string
		for _, name := range names {
			if _, has := d.Capacity[name]; has {
				parts = append(parts, describeAmount(name, d.free(name)))
			}
		}
		if len(parts) > 0 {
			items = append(items, strings.Join(parts, " and ")+" on "+d.Name)
		}
	}
	if len(items) == 0 {
		return "the devices are " + listNames(devices)
	}
	return "free are " + shortList.Join(items)
}

func listNames(devices []device) string {
	var names []string
	for _, d := range devices {
		names = append(names, d.Name)
	}
	return shortList.Join(names)
}

// quoteSelector returns a selector's CEL expression for a message: on one line, cut to 200 characters, in backquotes.
func quoteSelector(selector resourceapi.DeviceSelector) string {
	return fmt.Sprintf("`%.200s`", strings.Join(strings.Fields(selector.CEL.Expression), " "))
}
