package explain

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
)

// withTaints returns a node's view as the scheduler has it, with the taints that the rules add to devices. It also
// returns the names of the rules that keep claims off any of the node's devices.
func withTaints(view simulate.View, rules []*resourceapi.DeviceTaintRule) (_ simulate.View, applied []string) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule *resourceapi.DeviceTaintRule) bool {
		effect := rule.Spec.Taint.Effect
		return effect != resourceapi.DeviceTaintEffectNoSchedule && effect != resourceapi.DeviceTaintEffectNoExecute
	})
	if len(rules) == 0 {
		return view, nil
	}
	view.Slices = slices.Clone(view.Slices)
	for i := range view.Slices {
		view.Slices[i] = view.Slices[i].DeepCopy()
		slice := &view.Slices[i].Spec
		for j := range slice.Devices {
			for _, rule := range rules {
				if device := &slice.Devices[j]; selectsDevice(rule.Spec.DeviceSelector, slice, device.Name) {
					device.Taints, applied = append(device.Taints, rule.Spec.Taint), append(applied, rule.Name)
				}
			}
		}
	}
	return view, applied
}

// selectsDevice reports whether a rule's selector matches a device. A rule without a selector matches none.
func selectsDevice(s *resourceapi.DeviceTaintSelector, slice *resourceapi.ResourceSliceSpec, device string) bool {
	matches := func(wanted *string, name string) bool { return ptr.Deref(wanted, name) == name }
	return s != nil && matches(s.Driver, slice.Driver) && matches(s.Pool, slice.Pool.Name) && matches(s.Device, device)
}

// taintFinding returns the [Finding] for the nodes on which the claims would fit but for the named DeviceTaintRules.
func taintFinding(rules, nodes []string) Finding {
	slices.Sort(rules)
	return Finding{
		Cause: causeDeviceTainted, Nodes: nodes,
		Message: "the claims would fit but for the taints of the DeviceTaintRule " + shortList.Join(slices.Compact(rules)),
		Fix:     "wait for the rule to be deleted, or give the claim's requests a toleration of its taint",
	}
}
