package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

func TestChartGrantsPrivilegesForTuningOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"quiet.enabled=false":                 "[SYS_ADMIN] AppArmor:true [/host/sys/fs/cgroup] /proc:false --tuning:false",
		"quiet=null,partitions=false":         "[] AppArmor:true [/host/sys/fs/cgroup] /proc:false --tuning:false",
		"quiet.enabled=true":                  "[SYS_ADMIN SYS_PTRACE] AppArmor:false [/host/sys/fs/cgroup /host/proc/irq /host/sys/devices/system/cpu] /proc:true --tuning:true",
		"quiet.enabled=true,partitions=false": "[SYS_PTRACE] AppArmor:false [/host/sys/fs/cgroup /host/proc/irq /host/sys/devices/system/cpu] /proc:true --tuning:true",
	} {
		manifest, err := render(t, "--set="+values, "--show-only=templates/daemonset.yaml")
		must(t, err)
		var daemonSet appsv1.DaemonSet
		must(t, yaml.UnmarshalStrict([]byte(manifest), &daemonSet))
		c := daemonSet.Spec.Template.Spec.Containers[0]
		var writable []string
		for _, mount := range c.VolumeMounts {
			if strings.HasPrefix(mount.MountPath, "/host/") && !mount.ReadOnly {
				writable = append(writable, mount.MountPath)
			}
		}
		equal(t, values, fmt.Sprintf("%v AppArmor:%t %v /proc:%t --tuning:%t", c.SecurityContext.Capabilities.Add,
			c.SecurityContext.AppArmorProfile == nil, writable, strings.Contains(manifest, "{path: /proc,"), slices.Contains(c.Args, "--tuning")), want)
	}
}

func TestChartInstallsTheQuietClassThatSimulationAssumes(t *testing.T) {
	t.Parallel()
	manifest, err := render(t, "--set=quiet.enabled=true", "--show-only=templates/deviceclass.yaml")
	must(t, err)
	got := map[string]resourceapi.DeviceClassSpec{}
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var class resourceapi.DeviceClass
		must(t, yaml.UnmarshalStrict([]byte(document), &class))
		got[class.Name] = class.Spec
	}
	if diff := cmp.Diff(deviceclass.QuietClass().Spec, got[deviceclass.Quiet]); diff != "" {
		t.Errorf("%s (-simulated +chart):\n%s", deviceclass.Quiet, diff)
	}
	delete(got, deviceclass.Quiet)
	areClassesOf(t, got)
}
