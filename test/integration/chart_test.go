package integration

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
)

func render(t *testing.T, args ...string) (string, error) {
	return shared.Helm(t.Context(), append([]string{"template", "other", fakenode.Chart}, args...)...)
}

// renderConfigMap returns the files that the chart makes of some values.
func renderConfigMap(t *testing.T, args ...string) map[string]string {
	t.Helper()
	manifest, err := render(t, append(args, "--show-only", "templates/configmap.yaml")...)
	must(t, err)
	var configMap corev1.ConfigMap
	must(t, yaml.Unmarshal([]byte(manifest), &configMap))
	return configMap.Data
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, flag, want string }{
		{"misspelt value", "--set=nodeSelecter.disk=ssd", "nodeSelecter"},
		{"misspelt nested value", "--set=image.tags=1", "tags"},
		{"relative host path", "--set=hostPaths.cdiRoot=cdi", "cdiRoot"},
		{"relative hook directory", "--set=hostPaths.hookDir=bin", "hookDir"},
		{"hook directory that would cover the daemon", "--set=hostPaths.hookDir=/usr/bin", "another use"},
		{"two daemons on a node", "--set=updateStrategy.rollingUpdate.maxSurge=1", "maxSurge"},
		{"misspelt value of quiet CPUs", "--set=quiet.enable=true", "enable"},
		{"misspelt value of the controller", "--set=controller.replica=1", "replica"},
		{"controller without replicas", "--set=controller.replicas=0", "replicas"},
		{"one port for two servers", "--set=controller.enabled=true,controller.httpPort=9443", "must differ"},
		{"issuer without cert-manager", "--set=controller.enabled=true,controller.certManager.issuerRef.name=ca", "certManager.enabled"},
		{"nodes that disagree on the mapping", "--set=controller.enabled=true," + mappedGroup, "set controller.nodeAllocatableMapping"},
		{"network-aware placement without the controller", "--set=networkAware.enabled=true", "needs controller.enabled"},
		{"timeout without a unit", "--set-string=networkAware.timeout=60", "timeout"},
		{"misspelt field of a pool", `--set-json=nodeConfig.pools=[{"name":"web","cpusPerNUMANode":2,"overCommit":2}]`, "overCommit"},
		{"a group's role that cannot name a class", `--set-json=nodeGroups=[{"name":"a","nodeSelector":{"a":"b"},"nodeConfig":{"roles":[{"name":"A\"","numaNodes":0}]}}]`, "roles/0/name"},
		{"misspelt field of the node config", "--set=nodeConfig.wholeCore=true", "wholeCore"},
		{"maximum below the floor", "--set=nodeConfig.pools[0].name=a,nodeConfig.pools[0].cpusPerNUMANode=4,nodeConfig.pools[0].maxCPUsPerNUMANode=2", "nodeConfig.pools[0].maxCPUsPerNUMANode"},
		{"node agents of any namespace", "--set=nodeConfig.nodeAgents[0].matchLabels.app=agent", "namespace"},
		{"Kubernetes without the v1 DRA API", "--kube-version=1.33.0", "kubeVersion"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := render(t, test.flag)
			refused(t, err, test.want)
		})
	}
}

func TestChartInstallsTheClassesThatSimulationAssumes(t *testing.T) {
	t.Parallel()
	installed, err := shared.Client.ResourceV1().DeviceClasses().List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=Helm"})
	must(t, err)
	got := map[string]resourceapi.DeviceClassSpec{}
	for _, class := range installed.Items {
		got[class.Name] = class.Spec
	}
	areClassesOf(t, got)
}

func TestChartMakesClassesAndRightsFromEveryConfig(t *testing.T) {
	t.Parallel()
	const web = `"pools": [{"name": "web", "cpusPerNUMANode": 2, "overcommit": 1.5}]`
	for _, test := range []struct {
		name, config, group string
		evicts              bool
	}{
		{"a pool in both, and reclaimed off", web + `, "reclaimed": "false"`, web + `, "roles": [{"name": "web", "numaNodes": 0}]`, false},
		{"reclaimed in a group only", `"roles": [{"name": "1", "numaNodes": "0-1"}]`, web + `, "reclaimed": true`, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			rendered, err := render(t, "--set-json=nodeConfig={"+test.config+"}",
				`--set-json=nodeGroups=[{"name": "a", "nodeSelector": {"a": "b"}, "nodeConfig": {`+test.group+"}}]")
			must(t, err)
			equal(t, "the right to evict", strings.Contains(rendered, "pods/eviction"), test.evicts)

			var configs []v1alpha1.NodeConfig
			got := map[string]resourceapi.DeviceClassSpec{}
			for document := range strings.SplitSeq(rendered, "\n---\n") {
				var class resourceapi.DeviceClass
				var configMap corev1.ConfigMap
				switch must(t, yaml.Unmarshal([]byte(document), &configMap)); configMap.Kind {
				case "DeviceClass":
					must(t, yaml.UnmarshalStrict([]byte(document), &class))
					got[class.Name] = class.Spec
				case "ConfigMap":
					for _, file := range []string{"config.yaml", "group-a.yaml"} {
						cfg, err := config.DecodeNode([]byte(configMap.Data[file]))
						must(t, err)
						configs = append(configs, cfg)
					}
				}
			}
			areClassesOf(t, got, configs...)
		})
	}
}

func TestChartProtectsMemoryUnlessAConfigSaysOtherwise(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]bool{``: true, `"protectMemory": null`: true, `"protectMemory": false`: false, `"protectMemory": "Off"`: false} {
		rendered, err := render(t, "--show-only=templates/configmap.yaml", "--set-json=nodeConfig={"+fields+"}",
			`--set-json=nodeGroups=[{"name": "a", "nodeSelector": {"a": "b"}, "nodeConfig": {`+fields+"}}]")
		must(t, err)
		var configMap corev1.ConfigMap
		must(t, yaml.Unmarshal([]byte(rendered), &configMap))
		for _, file := range []string{"config.yaml", "group-a.yaml"} {
			cfg, err := config.DecodeNode([]byte(configMap.Data[file]))
			must(t, err)
			equal(t, file+" from {"+fields+"}", cfg.ProtectMemory, want)
		}
	}
}

func areClassesOf(t *testing.T, got map[string]resourceapi.DeviceClassSpec, configs ...v1alpha1.NodeConfig) {
	t.Helper()
	want := map[string]resourceapi.DeviceClassSpec{}
	for _, class := range deviceclass.ForConfigs(configs...) {
		want[class.Name] = class.Spec
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("DeviceClasses (-publish.Classes +chart):\n%s", diff)
	}
}

func TestDaemonAcceptsEveryFlagThatTheChartPasses(t *testing.T) {
	t.Parallel()
	daemonSet, err := shared.Client.AppsV1().DaemonSets(fakenode.Release).Get(t.Context(), fakenode.Release, metav1.GetOptions{})
	must(t, err)
	// With --help the flags are parsed and nothing runs.
	args := slices.Concat(daemonSet.Spec.Template.Spec.Containers[0].Args, []string{"--help"})
	usage, err := process.Output(exec.Command(filepath.Join(workDir, "bin", "dranuma"), args...))
	must(t, err)
	mentions(t, usage, "--node-name")
}

func TestDaemonMayWriteOnlyItsOwnSlices(t *testing.T) {
	t.Parallel()
	own, other := newNode(t, shared, fakenode.Options{}), startNode(t)
	daemon, err := controlplane.Connect(own.Paths.Kubeconfig)
	must(t, err)
	api := daemon.Client.ResourceV1().ResourceSlices()

	// A new policy takes a moment to come into force.
	eventually(t, func() error {
		if _, err := api.Create(t.Context(), slice(driver, other.Name), dryRun); err == nil {
			return errors.New("another node's slice is accepted")
		}
		return nil
	})
	_, err = api.Create(t.Context(), slice(driver, own.Name), dryRun)
	must(t, err)

	const ownNodeOnly = "may write only the ResourceSlices of that node"
	theirs := &other.slices()[0]
	_, err = api.Create(t.Context(), slice(driver, other.Name), dryRun)
	refused(t, err, ownNodeOnly)
	_, err = api.Update(t.Context(), theirs, metav1.UpdateOptions{})
	refused(t, err, ownNodeOnly)
	refused(t, api.Delete(t.Context(), theirs.Name, metav1.DeleteOptions{}), ownNodeOnly)
	_, err = api.Create(t.Context(), slice("gpu.example.com", own.Name), dryRun)
	refused(t, err, "of the driver dra.numa")

	unbound := rest.CopyConfig(shared.Config)
	unbound.Impersonate.UserName = "system:serviceaccount:" + fakenode.Release + ":" + fakenode.Release
	_, err = kubernetes.NewForConfigOrDie(unbound).ResourceV1().ResourceSlices().Create(t.Context(), slice(driver, own.Name), dryRun)
	refused(t, err, "bound to a node")
}
