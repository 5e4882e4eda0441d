package simulate

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/api/resource"
)

// WriteTable writes a row for each placement, and below them the reasons and
// warnings, which are too long for a column.
func (r Result) WriteTable(w io.Writer) error {
	var rows, notes strings.Builder
	rows.WriteString("CLAIM\tFITS\tREQUEST\tDEVICE\tCPUS\tMEMS\tMEMORY\tHUGEPAGES\n")
	for _, claim := range r.Claims {
		name, fits := strings.TrimPrefix(claim.Namespace+"/"+claim.Name, "/"), "yes"
		if !claim.Fits {
			fits = "no"
			fmt.Fprintf(&notes, "%s does not fit: %s\n", name, claim.Reason)
		}
		if len(claim.Placements) == 0 {
			fmt.Fprintf(&rows, "%s\t%s\t%s\n", name, fits, Placement{}.cells())
		}
		for _, p := range claim.Placements {
			fmt.Fprintf(&rows, "%s\t%s\t%s\n", name, fits, p.cells())
			for _, warning := range p.Warnings {
				fmt.Fprintf(&notes, "%s has a warning: %s\n", name, warning.Message)
			}
		}
	}
	if notes.Len() > 0 {
		rows.WriteString("\n" + notes.String())
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, rows.String()); err != nil {
		return err
	}
	return table.Flush()
}

func (p Placement) cells() string {
	var memory string
	if p.Memory > 0 {
		memory = resource.NewQuantity(p.Memory, resource.BinarySI).String()
	}
	var pools []string
	for _, size := range p.Hugepages.Sizes() {
		pools = append(pools, fmt.Sprintf("%dx%s", p.Hugepages[size]/int64(size), size))
	}
	cpus := p.CPUs.String()
	if p.MilliCPU > 0 {
		cpus = fmt.Sprintf("%dm of %s", p.MilliCPU, cmp.Or(p.PoolCPUs.String(), "idle time"))
	}
	cells := []string{p.Request, p.Device, cpus, p.Mems.String(), memory, strings.Join(pools, ",")}
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "-")
	}
	return strings.Join(cells, "\t")
}
