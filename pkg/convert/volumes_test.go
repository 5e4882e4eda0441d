package convert

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func TestPodThatSpansNUMANodesWithTheMappingLeavesItsSharerOut(t *testing.T) {
	pod := podOf(t, `volumes: [{name: huge, emptyDir: {medium: HugePages}}], containers: [
		{name: a, resources: {limits: {cpu: 4, memory: 1Gi, hugepages-2Mi: 8Mi}}, volumeMounts: [{name: huge, mountPath: /huge}]},
		{name: s, resources: {limits: {cpu: 500m, memory: 1Gi}}, volumeMounts: [{name: huge, mountPath: /huge}]}]`)
	pod.Annotations = map[string]string{v1alpha1.AnnotationMaxNUMANodes: "2"}
	if claims := mustConvert(t, pod, mapping).Pod.Spec.Containers[1].Resources.Claims; len(claims) > 0 {
		t.Errorf("the sidecar names %v", claims)
	}
}

func TestContainerThatSharesAHugepageVolumeNamesTheMemory(t *testing.T) {
	const volumes = `volumes: [{name: huge, emptyDir: {medium: HugePages}}, {name: sized, emptyDir: {medium: HugePages-2Mi}},
		{name: tmp, emptyDir: {medium: Memory}}, {name: host, hostPath: {path: /}}], `
	with := func(name, cpu, mounted string) string {
		var mounts []string
		for volume := range strings.FieldsSeq(mounted) {
			mounts = append(mounts, fmt.Sprintf("{name: %s, mountPath: /%[1]s}", volume))
		}
		return fmt.Sprintf("{name: %s, resources: {limits: {cpu: %s, memory: 1Gi, hugepages-2Mi: 8Mi}}, volumeMounts: [%s]}",
			name, cpu, strings.Join(mounts, ", "))
	}
	apps := func(all ...string) string { return "containers: [" + strings.Join(all, ", ") + "]" }
	inits := func(all ...string) string { return "initContainers: [" + strings.Join(all, ", ") + "], " }
	for _, test := range []struct{ name, spec, want, mapped string }{
		{name: "a sidecar brings its memory and hugepages", spec: apps(with("a", "2", "huge"), with("s", "500m", "huge")), want: "cpu-a 2: a; memory 16Mi 2Gi: a s"},
		{name: "other volumes do not count", spec: apps(with("a", "2", "huge tmp host"), with("s", "500m", "sized tmp host")), want: "cpu-a 2: a; memory 8Mi 1Gi: a"},
		{
			name: "a sidecar's own sharer follows it", spec: apps(with("far", "100m", "sized"), with("s", "500m", "huge sized"), with("a", "2", "huge")),
			want: "cpu-a 2: a; memory 24Mi 3Gi: far s a",
		},
		{name: "an init container borrows no CPUs", spec: inits(with("i", "1500m", "huge")) + apps(with("a", "1", "huge")), want: "cpu-a 1: a; memory 8Mi 1Gi: i a"},
		{
			name: "beside several sets of CPUs", spec: apps(with("a", "2", "huge"), with("b", "1", ""), with("s", "500m", "huge")),
			want: "cpu-a 2: a; cpu-b 1: b; memory 24Mi 3Gi: a b s", mapped: "cpu-a 2 24Mi 1Gi: a; cpu-b 1 1Gi: b; memory 1Gi: s",
		},
		{
			name: "it keeps no CPUs from a later init container",
			spec: inits(strings.Replace(with("s", "500m", "huge"), "{", "{restartPolicy: Always, ", 1), with("i", "3", "")) + apps(with("a", "2", "huge"), with("b", "1", "")),
			want: "cpu-a 2: i a; cpu-b 1: i b; memory 24Mi 3Gi: s i a b", mapped: "cpu-a 2 24Mi 1Gi: i a; cpu-b 1 1Gi: i b; memory 1Gi: s i",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, options := range []Options{{}, mapping} {
				pod, want := podOf(t, volumes+test.spec), test.want
				if options == mapping && test.mapped != "" {
					want = test.mapped
				}
				result, before := mustConvert(t, pod, options), Defaulted(&pod.Spec)
				if got := summary(result); got != want {
					t.Errorf("with %+v\ngot  %s\nwant %s", options, got, want)
				}
				if err := errors.Join(checkLimits(before, result, options), checkFootprint(before, result, options), checkStable(pod, result, options)); err != nil {
					t.Errorf("with %+v: %v", options, err)
				}
			}
		})
	}
}
