package monitoring

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	chart      = "deployments/helm/dranuma"
	alertsFile = chart + "/files/alerts.yaml"
	casesFile  = "deployments/monitoring/alerts_test.yaml"
)

type ruleFile struct {
	Groups []struct {
		Name  string
		Rules []rule
	}
}

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func (f ruleFile) rules() (all []rule) {
	for _, group := range f.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func alerts(t *testing.T) []rule {
	t.Helper()
	var file ruleFile
	must(t, yaml.UnmarshalStrict([]byte(read(t, alertsFile)), &file))
	return file.rules()
}

func TestAlertsAreValidAndFireWhenTheyShould(t *testing.T) {
	promtool(t, "check", "rules", inRepo(alertsFile))
	promtool(t, "test", "rules", inRepo(casesFile))
}

func TestEveryAlertIsTestedDocumentedAndAboutWhatExists(t *testing.T) {
	metrics, cases := declared(t), read(t, casesFile)
	reference, reasons := read(t, "docs/user/reference/monitoring.md"), read(t, "api/v1alpha1/status.go")
	entries := map[string]string{}
	for entry := range strings.SplitSeq(read(t, "docs/user/tasks/troubleshooting.md"), "\n## ") {
		heading, _, _ := strings.Cut(entry, "\n")
		entries[strings.ReplaceAll(strings.ToLower(heading), " ", "-")] = entry
	}
	var names []string
	for _, r := range alerts(t) {
		names = append(names, r.Alert)
		if unknown := unknownIn(metrics, r.Expr, captures(`\$labels\.(\w+)`, r.Annotations["description"])...); unknown != nil {
			t.Errorf("%s uses %q, which it cannot have", r.Alert, unknown)
		}
		for _, reason := range captures(`(\w+)`, strings.Join(captures(`reason=~?"([^"]*)"`, r.Expr), "|")) {
			if !strings.Contains(reasons, `"`+reason+`"`) {
				t.Errorf("%s waits for the reason %s, which the API lacks", r.Alert, reason)
			}
		}
		if !strings.Contains(cases, `alertname="`+r.Alert+`"`) {
			t.Errorf("%s fires in no case of %s", r.Alert, casesFile)
		}
		_, anchor, _ := strings.Cut(r.Annotations["runbook_url"], "/docs/user/tasks/troubleshooting.md#")
		if !strings.Contains(entries[anchor], "`"+r.Alert+"`") {
			t.Errorf("%s links to the troubleshooting entry %q, which is missing or does not name it", r.Alert, anchor)
		}
	}
	if documented := captures("(?m)^\\| \\[`(Dranuma\\w+)`", reference); !slices.Equal(documented, names) {
		t.Errorf("docs/user/reference/monitoring.md lists the alerts %q, want %q", documented, names)
	}
}
