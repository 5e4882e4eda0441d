package simulate

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// rejections remembers the amounts for which the allocator has found no fit, by [node.usage], for claims of one shape
// ([shapeOf]). Where some amounts do not fit, larger ones do not either. Without this memory, every pod that does not
// fit would take a run of the allocator for every node.
type rejections map[string][][]resource.Quantity

// rulesOut reports whether the given amounts are known not to fit a node with the given usage.
func (r rejections) rulesOut(usage string, amounts []resource.Quantity) bool {
	return slices.ContainsFunc(r[usage], func(rejected []resource.Quantity) bool { return atMost(rejected, amounts) })
}

func (r rejections) add(usage string, amounts []resource.Quantity) {
	implied := func(rejected []resource.Quantity) bool { return atMost(amounts, rejected) }
	r[usage] = append(slices.DeleteFunc(r[usage], implied), amounts)
}

// atMost reports whether no amount in a is above the amount at the same index in b.
func atMost(a, b []resource.Quantity) bool {
	return slices.EqualFunc(a, b, func(a, b resource.Quantity) bool { return a.Cmp(b) <= 0 })
}

// shapeOf splits a pod's claims into the amounts that they ask for, and a text with all else that decides whether they
// fit. The text leaves out the claims' configs, and has numbers in place of the requests' names.
func shapeOf(claims []Claim) (shape string, amounts []resource.Quantity, _ error) {
	shapes := make([]resourceapi.DeviceClaim, len(claims))
	for i, claim := range claims {
		devices, numbers := claim.Spec.Devices.DeepCopy(), map[string]string{}
		for j, request := range devices.Requests {
			numbers[request.Name], devices.Requests[j].Name = strconv.Itoa(j), ""
			for _, option := range deviceclass.Options(request) {
				amounts = append(amounts, takeAmounts(option.Capacity)...)
			}
		}
		for _, constraint := range devices.Constraints {
			for j, name := range constraint.Requests {
				request, subrequest, _ := strings.Cut(name, "/")
				constraint.Requests[j] = numbers[request] + "/" + subrequest
			}
		}
		shapes[i].Requests, shapes[i].Constraints = devices.Requests, devices.Constraints
	}
	text, err := json.Marshal(shapes)
	return string(text), amounts, err
}

// takeAmounts returns a request's amounts in the order of their names, and sets them to zero in the request.
func takeAmounts(capacity *resourceapi.CapacityRequirements) (amounts []resource.Quantity) {
	if capacity == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(capacity.Requests)) {
		amounts, capacity.Requests[name] = append(amounts, capacity.Requests[name]), resource.Quantity{}
	}
	return amounts
}
