package convert

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestOrderOfRequests(t *testing.T) {
	for _, test := range []struct {
		class, parts, containers, want string
		warns                          bool
	}{
		{class: "dra.numa", parts: "1", containers: "a:1 b:2", want: "cpu-b cpu-a memory"},
		{class: "l3.dra.numa", parts: "1", containers: "a:1 b:2", want: "memory cpu-b cpu-a"},
		{class: "an-admins-own", parts: "1", containers: "a:1 b:2", want: "memory cpu-b cpu-a"},
		{class: "l3.dra.numa", parts: "2", containers: "a:3 b:2 c:1", want: "1-memory 2-memory 1-cpu-a 2-cpu-b 2-cpu-c"},
		{class: "l3.dra.numa", parts: "5", containers: "a:7 b:2 c:1", warns: true,
			want: "1-memory 1-cpu-a 2-memory 2-cpu-a 3-memory 3-cpu-a 5-memory 5-cpu-b 4-memory 4-cpu-a 4-cpu-c"},
	} {
		pod := podOf(t, containers("", test.containers), v1alpha1.AnnotationClass, test.class, v1alpha1.AnnotationMaxNUMANodes, test.parts)
		result := mustConvert(t, pod, Options{})
		var names []string
		for _, r := range devicesOf(result).Requests {
			names = append(names, strings.TrimPrefix(r.Name, "part"))
		}
		if got := strings.Join(names, " "); got != test.want || (len(result.Warnings) > 0) != test.warns {
			t.Errorf("%s in %s parts: got %s and the warnings %q, want %s", test.class, test.parts, got, result.Warnings, test.want)
		}
	}
}

// The name is the one that the first release gave.
func TestWorkloadOfAnEarlierReleaseKeepsItsTemplate(t *testing.T) {
	const released = "dranuma-e7da6ec2440dd283"
	pod := mustConvert(t, podOf(t, containers("", "a:1 b:2")), Options{}).Pod
	pod.Spec.ResourceClaims[0].ResourceClaimTemplateName = new(released)
	if again := mustConvert(t, pod, Options{}); again.Template != nil || again.Needs.Name != released {
		t.Errorf("the template is now called %s", again.Needs.Name)
	}
}
