package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		const missing = "promtool is not on the PATH; it comes with Prometheus"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

var (
	// targetLabels are on every series, from the PodMonitors.
	targetLabels = []string{"job", "node"}

	quoted   = regexp.MustCompile(`"[^"]*"`)
	grouping = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)`)
	// syntax matches the words that are not metrics: functions and ranges.
	syntax   = regexp.MustCompile(`\w+ *\(|\[[^]]*\]`)
	selector = regexp.MustCompile(`\b([a-z_]\w*)(?:\{([^}]*)\})?`)
)

// labelsOf returns the labels of a series, which can be part of a histogram.
func labelsOf(metrics map[string]metric, series string) (labels []string, exists bool) {
	if m, ok := metrics[series]; series == "up" || ok && m.Type != "histogram" {
		return slices.Concat(m.Labels, targetLabels), true
	}
	for suffix, extra := range map[string][]string{"_bucket": {"le"}, "_count": nil, "_sum": nil} {
		if name, cut := strings.CutSuffix(series, suffix); cut && metrics[name].Type == "histogram" {
			return slices.Concat(metrics[name].Labels, extra, targetLabels), true
		}
	}
	return nil, false
}

// unknownIn returns the metrics and labels of a query that do not exist, and
// those of the shown labels that its result lacks.
func unknownIn(metrics map[string]metric, query string, shown ...string) (unknown []string) {
	require := func(wanted, present []string) {
		for _, label := range wanted {
			if !slices.Contains(present, label) {
				unknown = append(unknown, label)
			}
		}
	}
	query = quoted.ReplaceAllString(query, "")
	grouped := captures(`(\w+)`, strings.Join(captures(grouping.String(), query), ","))
	bare := syntax.ReplaceAllString(grouping.ReplaceAllString(query, ""), " ")
	for _, match := range selector.FindAllStringSubmatch(bare, -1) {
		if labels, exists := labelsOf(metrics, match[1]); exists {
			require(slices.Concat(captures(`(\w+)`, match[2]), grouped, shown), labels)
		} else {
			unknown = append(unknown, match[1])
		}
	}
	if len(grouped) > 0 {
		require(shown, grouped)
	}
	return unknown
}

func TestQueryCheckFindsWhatDoesNotExist(t *testing.T) {
	metrics := declared(t)
	for _, test := range []struct{ name, query, shown, want string }{
		{"a sound query", `sum by (le) (rate(dranuma_operation_duration_seconds_bucket{result="a"}[5m])) > 0`, "le", ""},
		{"a misspelt metric", `1 - dranuma_prepared_claim`, "", "dranuma_prepared_claim"},
		{"buckets of a gauge", `dranuma_pool_cpus_bucket`, "", "dranuma_pool_cpus_bucket"},
		{"another metric's label", `dranuma_pool_cpus{resource="cpu"}`, "", "resource"},
		{"a misspelt group", `sum by (devise) (dranuma_pool_cpus)`, "", "devise"},
		{"a shown label that was summed away", `sum by (node) (dranuma_pool_cpus)`, "device", "device"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := unknownIn(metrics, test.query, strings.Fields(test.shown)...); strings.Join(got, " ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
