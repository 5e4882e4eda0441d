package simulate

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/cli"
)

// Text formats the result for a terminal, as a table with a row for each device that a request got. The warnings, and
// the reasons why claims do not fit, are too long for a column and follow the table.
func (r Result) Text() string {
	rows := [][]string{{"CLAIM", "FITS", "REQUEST", "DEVICE", "CPUS", "MEMS", "MEMORY", "HUGEPAGES"}}
	var notes []string
	for _, claim := range r.Claims {
		name, fits := strings.TrimPrefix(claim.Namespace+"/"+claim.Name, "/"), "yes"
		if !claim.Fits {
			fits = "no"
			notes = append(notes, cli.Printable(name+" does not fit: "+claim.Reason))
		}
		if len(claim.Placements) == 0 {
			rows = append(rows, Placement{}.row(name, fits))
		}
		for _, p := range claim.Placements {
			rows = append(rows, p.row(name, fits))
			for _, warning := range p.Warnings {
				notes = append(notes, cli.Printable(name+" has a warning: "+warning.Message))
			}
		}
	}
	lines := cli.Table(rows)
	if len(notes) > 0 {
		lines = append(append(lines, ""), notes...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (p Placement) row(claim, fits string) []string {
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
	return []string{claim, fits, p.Request, p.Device, cpus, p.Mems.String(), memory, strings.Join(pools, ",")}
}
