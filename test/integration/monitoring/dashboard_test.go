package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type query struct{ Expr, LegendFormat string }

// dashboardQueries returns the queries of the panels and the variables, as
// Grafana would send them.
func dashboardQueries(t *testing.T) (all []query) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []query
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	text := strings.ReplaceAll(read(t, "deployments/monitoring/dashboard.json"), "$__rate_interval", "5m")
	must(t, json.Unmarshal([]byte(text), &dashboard))
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		all = append(all, panel.Targets...)
	}
	if len(all) == 0 {
		t.Fatal("the dashboard has no query")
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			series, label, _ := strings.Cut(strings.TrimPrefix(variable.Query, "label_values("), "}, ")
			all = append(all, query{Expr: series + "}", LegendFormat: "{{" + strings.TrimSuffix(label, ")") + "}}"})
		}
	}
	return all
}

func TestDashboardShowsOnlyWhatExists(t *testing.T) {
	metrics := declared(t)
	for _, q := range dashboardQueries(t) {
		if unknown := unknownIn(metrics, q.Expr, captures(`\{\{(\w+)\}\}`, q.LegendFormat)...); unknown != nil {
			t.Errorf("%s uses %q, which it cannot have", q.Expr, unknown)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, q.Expr)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}
