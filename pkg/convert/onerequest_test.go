package convert

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestWithTheMappingAContainerNamesOneRequestOrAll(t *testing.T) {
	const pages = "resources: {requests: {cpu: 5, memory: 5Gi}, limits: {cpu: 5, memory: 5Gi, hugepages-2Mi: 64Mi}}, "
	const several = "needs several requests, but with nodeAllocatableMapping Kubernetes lets it name only one or all; "
	for _, test := range []struct {
		name, spec  string
		annotations []string
		want        string
	}{
		{name: "3, 1 and 1 of 5", spec: fiveCPUs + containers("", "a:3 b:1 c:1"), want: "cpu-a 3 3Gi: a; cpu-b 1 1Gi: b; cpu-c 1 1Gi: c"},
		{name: "3, none and none of 5", spec: pages + containers("", "a:3 b c"), want: "cpu-a 3 64Mi 1Gi: a; shared 2 4Gi: b c"},
		{name: "none of 5", spec: fiveCPUs + containers("", "a b c"), want: "shared 5: a b c; memory 5Gi: a b c"},
		{name: "hugepages go to who asked", spec: pages + "containers: [{name: a}, {name: b, resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}}]", want: "shared 4 2560Mi: a; cpu-b 1 64Mi 2560Mi: b"},
		{name: "an init container before the sidecars has all", spec: containers("i:3 +s:1", "a:2 b:1"), want: "cpu-a 2 1Gi: i a; cpu-s 1 1Gi: i s; cpu-b 1 1Gi: i b"},
		{name: "after one it has the largest", spec: fiveCPUs + containers("+s:1 i", "a:3 b"), want: "cpu-a 3 1Gi: i a; cpu-s 1 1Gi: s; shared 1 3Gi: b"},
		{name: "unless that is too small", spec: containers("+s:1 i:3", "a:2 b:1"), want: `container "i" ` + several + "start init containers before"},
		{name: "one container can span", spec: containers("", "a:3"), annotations: []string{v1alpha1.AnnotationMaxNUMANodes, "2"},
			want: "part1-cpu-a 2: a; part1-memory 512Mi: a; part2-cpu-a 1: a; part2-memory 512Mi: a"},
		{name: "two cannot", spec: containers("", "a:3 b:1"), annotations: []string{v1alpha1.AnnotationMaxNUMANodes, "2"}, want: `container "a" ` + several + "remove the annotation dra.numa/max"},
		{name: "nor have a class without memory", spec: containers("", "a:3 b:1"), annotations: []string{v1alpha1.AnnotationClass, "l3.dra.numa"}, want: `container "a" ` + several + "remove the annotation dra.numa/class"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result, err := Pod(podOf(t, test.spec, test.annotations...), mapping)
			if err != nil && !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("got  %v\nwant %s", err, test.want)
			} else if err == nil && summary(result) != test.want {
				t.Errorf("got  %s\nwant %s", summary(result), test.want)
			}
		})
	}
}
