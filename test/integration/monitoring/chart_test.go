package monitoring

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// object has the fields that matter here, of workloads and of the operator's kinds.
type object struct {
	Kind     string
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		ruleFile
		Selector            map[string]any
		PodMetricsEndpoints []struct {
			Port, Interval string
			Relabelings    []struct{ TargetLabel, Replacement string }
		}
		Template struct {
			Spec struct {
				Containers []struct{ Ports []struct{ Name string } }
			}
		}
	}
}

func helmTemplate(t *testing.T, values string) (string, error) {
	t.Helper()
	helm, err := programs.Path(t.Context(), "helm")
	must(t, err)
	out, err := exec.CommandContext(t.Context(), helm, "template", "other", inRepo(chart), "--kube-version=1.37.0", "--set="+values).CombinedOutput()
	return string(out), err
}

// render returns the chart's objects by kind.
func render(t *testing.T, values string) map[string][]object {
	t.Helper()
	out, err := helmTemplate(t, values)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	objects := map[string][]object{}
	for document := range strings.SplitSeq(out, "\n---\n") {
		var o object
		must(t, yaml.Unmarshal([]byte(document), &o))
		objects[o.Kind] = append(objects[o.Kind], o)
	}
	return objects
}

func TestChartMakesOnlyTheObjectsThatAreAskedFor(t *testing.T) {
	for _, test := range []struct {
		name, values    string
		monitors, rules int
	}{
		{"none by default", "controller.enabled=true", 0, 0},
		{"none with the values of a release that had no monitoring", "monitoring=null", 0, 0},
		{"no monitor for a controller that is off", "monitoring.podMonitor.enabled=true", 1, 0},
		{"rules alone", "monitoring.prometheusRule.enabled=true", 0, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			objects := render(t, test.values)
			if monitors, rules := len(objects["PodMonitor"]), len(objects["PrometheusRule"]); monitors != test.monitors || rules != test.rules {
				t.Errorf("got %d PodMonitors and %d PrometheusRules, want %d and %d", monitors, rules, test.monitors, test.rules)
			}
		})
	}
}

func TestPodMonitorsScrapeTheWorkloadsUnderTheLabelsThatAlertsUse(t *testing.T) {
	objects := render(t, "controller.enabled=true,monitoring.podMonitor.enabled=true,monitoring.podMonitor.interval=15s,monitoring.podMonitor.labels.release=mine")
	for kind, job := range map[string]string{"DaemonSet": "dranuma-node", "Deployment": "dranuma-controller"} {
		workload := objects[kind][0].Spec
		i := slices.IndexFunc(objects["PodMonitor"], func(o object) bool { return cmp.Equal(o.Spec.Selector, workload.Selector) })
		if i < 0 {
			t.Fatalf("no PodMonitor selects the pods of the %s", kind)
		}
		monitor := objects["PodMonitor"][i]
		endpoint := monitor.Spec.PodMetricsEndpoints[0]
		if !slices.Contains(workload.Template.Spec.Containers[0].Ports, struct{ Name string }{endpoint.Port}) {
			t.Errorf("the %s has no port %q", kind, endpoint.Port)
		}
		got := fmt.Sprintf("%s %s %v", monitor.Metadata.Labels["release"], endpoint.Interval, endpoint.Relabelings)
		if want := "mine 15s [{job " + job + "} {node }]"; got != want {
			t.Errorf("the monitor of the %s has %q, want %q", kind, got, want)
		}
	}
}

func TestPrometheusRuleHasTheAlertsThatAreNotDisabled(t *testing.T) {
	all := alerts(t)
	objects := render(t, "monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.disabledAlerts={"+all[0].Alert+"}")
	if diff := cmp.Diff(all[1:], objects["PrometheusRule"][0].Spec.rules()); diff != "" {
		t.Errorf("(-%s +chart):\n%s", alertsFile, diff)
	}
}

func TestChartRefusesBadMonitoringValues(t *testing.T) {
	for _, test := range []struct{ name, values, want string }{
		{"a misspelt value", "monitoring.podMonitor.enable=true", "'enable'"},
		{"an interval in words", "monitoring.podMonitor.interval=often", "interval"},
		{"an unknown alert", "monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.disabledAlerts={Down}", "choose from DranumaDaemonDown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if out, err := helmTemplate(t, test.values); err == nil || !strings.Contains(out, test.want) {
				t.Errorf("got error %v and %.300s, want a refusal that mentions %s", err, out, test.want)
			}
		})
	}
}
