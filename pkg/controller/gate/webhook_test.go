package gate

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestAdmit(t *testing.T) {
	const (
		member = `"metadata": {"labels": {"` + v1alpha1.LabelAppGroup + `": "shop"}}`
		ours   = `{"name":"` + v1alpha1.SchedulingGate + `"}`
		theirs = `{"name":"example.com/quota"}`
		add    = `[{"op":"add","path":"/spec/schedulingGates","value":[`
	)
	for _, test := range []struct{ name, pod, want string }{
		{"a member is gated", member, add + ours + `]}]`},
		{"other gates stay", member + `, "spec": {"schedulingGates": [` + theirs + `]}`, add + theirs + "," + ours + `]}]`},
		{"a second call changes nothing", member + `, "spec": {"schedulingGates": [` + ours + `]}`, "null"},
		{"a pod with a node is not gated", member + `, "spec": {"nodeName": "a"}`, "null"},
		{"one that got a node since loses the gate", member + `, "spec": {"nodeName": "a", "schedulingGates": [` + ours + `]}`, `[{"op":"remove","path":"/spec/schedulingGates/0"}]`},
		{"an empty label names no group", `"metadata": {"labels": {"` + v1alpha1.LabelAppGroup + `": ""}}`, "null"},
		{"what cannot be decoded is let in", `"spec": 1`, "null"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var request admission.Request
			request.Object.Raw = []byte("{" + test.pod + "}")
			response := Admit(t.Context(), request)
			if got, err := json.Marshal(response.Patches); err != nil || !response.Allowed || string(got) != test.want {
				t.Errorf("got %s, allowed %t and %v; want %s", got, response.Allowed, err, test.want)
			}
		})
	}
}
