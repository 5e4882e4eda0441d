package integration

import (
	"strings"
	"testing"
)

const mappedGroup = "nodeGroups[0].name=big,nodeGroups[0].nodeSelector.size=big,nodeGroups[0].nodeConfig.nodeAllocatableMapping=true"

func TestChartRendersTheController(t *testing.T) {
	t.Parallel()
	const (
		on          = "controller.enabled=true,"
		certManager = on + "controller.certManager.enabled=true,"
		injection   = "cert-manager.io/inject-ca-from: default/other-dranuma-controller"
	)
	for _, test := range []struct {
		name, values string
		want, absent []string
	}{
		{"not by default", "logging.level=2", nil, []string{"controller"}},
		{"not for a release from before it", "controller=null", nil, []string{"controller"}},
		{"with no certificate in it", on, []string{"kind: Secret", "PodDisruptionBudget", "mapping=false"}, []string{"cert-manager", "caBundle", "tls.key"}},
		{"with no budget for one replica", on + "controller.replicas=1", nil, []string{"PodDisruptionBudget"}},
		{"with the nodes' mapping", on + "nodeConfig.nodeAllocatableMapping=true," + mappedGroup, []string{"mapping=true"}, nil},
		{"with the nodes' mapping in another spelling", on + "nodeConfig.nodeAllocatableMapping=Yes," + mappedGroup, []string{"mapping=true"}, nil},
		{"with a mapping of its own", on + "controller.nodeAllocatableMapping=false," + mappedGroup, []string{"mapping=false"}, nil},
		{"with more variables", on + "controller.extraEnv[0].name=KUBERNETES_SERVICE_HOST", []string{"KUBERNETES_SERVICE_HOST"}, nil},
		{"for cert-manager", certManager, []string{"selfSigned", "- other-dranuma-controller.default.svc", injection, "--cert-dir"}, []string{"[secrets]", "webhookconfigurations"}},
		{"for an admin's issuer", certManager + "controller.certManager.issuerRef.name=internal-ca", []string{"name: internal-ca", injection}, []string{"selfSigned", "isCA"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			manifest, err := render(t, "--set="+strings.TrimSuffix(test.values, ","))
			must(t, err)
			mentions(t, manifest, test.want...)
			for _, word := range test.absent {
				equal(t, "mentions of "+word, strings.Count(manifest, word), 0)
			}
		})
	}
}
