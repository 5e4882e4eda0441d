package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/pkg/cli"
)

// Text returns the report for a terminal, free of control characters. If the parameter wide is true, the text names all
// the nodes of each [Finding], and otherwise only the first few.
func (r *Report) Text(wide bool) string {
	lines := []string{r.headline()}
	if len(r.Shares) > 0 {
		rows := [][]string{{"CLAIM", "REQUEST", "DEVICE", "HOLDS", "CPUS", "MEMS", "FENCE"}}
		for _, s := range r.Shares {
			cpus := cmp.Or(s.CPUs, s.PoolCPUs)
			rows = append(rows, []string{s.Claim, s.Request, s.Device, s.DescribeAmounts(), cpus, s.Mems, string(s.Fence)})
		}
		lines = append(append(lines, ""), cli.Table(rows)...)
	}
	for _, f := range r.Findings {
		lines = append(append(lines, ""), f.lines(wide)...)
	}
	switch {
	case r.Scheduler != "":
		lines = append(lines, "", "The scheduler says: "+r.Scheduler)
	case r.State == Pending:
		lines = append(lines, "", "The scheduler has said nothing yet.")
	case r.State == Placed && len(r.Findings) == 0 && len(r.Shares) > 0:
		lines = append(lines, "", "It got all that it asked for.")
	case r.State == Placed && len(r.Findings) == 0:
		lines = append(lines, "", "Its claims hold nothing of this driver's.")
	}
	if r.Inspect != "" {
		lines = append(lines, "", "To see what disturbs it on its CPUs, run:", "  "+r.Inspect)
	}
	for i := range lines {
		lines[i] = cli.Printable(lines[i])
	}
	return strings.Join(lines, "\n") + "\n"
}

func (r *Report) headline() string {
	pod := fmt.Sprintf("Pod %s/%s", r.Namespace, r.Pod)
	switch r.State {
	case Pending:
		return pod + " is Pending."
	case Blocked:
		return pod + " waits for a claim on " + r.Node + "."
	case Finished:
		return pod + " has finished, and holds nothing."
	}
	return pod + " is placed on " + r.Node + "."
}

func (f Finding) lines(wide bool) []string {
	lines := []string{f.Cause + ": " + f.Message}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("  %-7s%s", label+":", text))
		}
	}
	claim, nodes := f.Claim, shortList.Join(f.Nodes)
	if f.Request != "" {
		claim += ", request " + f.Request
	}
	if wide {
		nodes = strings.Join(f.Nodes, ", ")
	}
	add("Claim", claim)
	add("Nodes", nodes)
	add("Pods", strings.Join(f.Pods, ", "))
	add("Fix", f.Fix)
	return lines
}
