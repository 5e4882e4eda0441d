package simulate

import (
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// maxListed keeps a reason readable on a machine with many devices.
const maxListed = 8

func describeAmount(name resourceapi.QualifiedName, amount *resource.Quantity) string {
	switch {
	case name != v1alpha1.CapacityCPU:
		return fmt.Sprintf("%s of %s", amount, name)
	case amount.CmpInt64(1) == 0:
		return "1 CPU"
	}
	return fmt.Sprintf("%s CPUs", amount)
}

func describeNeeds(option resourceapi.DeviceSubRequest) string {
	var parts []string
	for _, name := range capacityNames(option) {
		parts = append(parts, describeAmount(name, new(option.Capacity.Requests[name])))
	}
	return strings.Join(parts, " and ")
}

// describeFree lists what is left of every capacity that a claim asks for.
func describeFree(devices []device, claim *resourceapi.ResourceClaim) string {
	names := sets.New[resourceapi.QualifiedName]()
	for _, request := range claim.Spec.Devices.Requests {
		for _, option := range Alternatives(request) {
			names.Insert(capacityNames(option)...)
		}
	}
	return listFree(devices, sets.List(names))
}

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
	return "free are " + shortList(items)
}

func listNames(devices []device) string {
	var names []string
	for _, d := range devices {
		names = append(names, d.Name)
	}
	return shortList(names)
}

func shortList(items []string) string {
	if len(items) > maxListed {
		items = append(slices.Clone(items[:maxListed]), fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(items, ", ")
}

// quoteSelector puts an expression on one line.
func quoteSelector(selector resourceapi.DeviceSelector) string {
	return fmt.Sprintf("`%.200s`", strings.Join(strings.Fields(selector.CEL.Expression), " "))
}
