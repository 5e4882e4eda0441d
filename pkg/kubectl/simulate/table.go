package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Text formats the result for a terminal, as a table with a row for each device that a request got. A workload with
// several pods has one row for all. The warnings, and the reasons why pods and claims do not fit, are too long for a
// column and follow the table.
func (r Result) Text() string {
	rows := [][]string{{"WORKLOAD", "CLAIM", "FITS", "NODES", "REQUEST", "DEVICE", "CPUS", "MEMS", "MEMORY", "HUGEPAGES"}}
	var notes []string
	for _, a := range r.answers {
		rows, notes = append(rows, a.rows()...), append(notes, a.notes()...)
	}
	for i := range rows {
		if !r.severalNodes {
			rows[i] = slices.Delete(rows[i], 3, 4)
		}
		if len(r.Workloads) == 0 {
			rows[i] = rows[i][1:]
		}
	}
	lines := cli.Table(rows)
	if len(notes) > 0 {
		lines = append(append(lines, ""), notes...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (a *answer) rows() (rows [][]string) {
	fits := "no"
	if a.Pods != 1 {
		fits = fmt.Sprintf("%d of %d fit", a.Fit, a.Pods)
	} else if a.Fit == 1 {
		fits = "yes"
	}
	nodes := cpuset.New(a.nodes...).String() // Any numbers can be written as a CPU list, such as "1-3,7".
	add := func(claim string, p Placement) {
		rows = append(rows, append([]string{a.workloadName(), claim, fits, nodes}, p.cells()...))
	}
	if a.Pods != 1 || len(a.claims) == 0 {
		add(a.sum())
		return rows
	}
	for _, claim := range a.claims {
		if len(claim.Placements) == 0 {
			add(claim.fullName(), Placement{})
		}
		for _, p := range claim.Placements {
			add(claim.fullName(), p)
		}
	}
	return rows
}

// sum returns the names of the answer's claims, and what they get together. It has no CPUs and NUMA nodes if the claims
// are on several nodes.
func (a *answer) sum() (claims string, sum Placement) {
	var names, requests, devices []string
	for _, claim := range a.claims {
		names = appendNew(names, claim.fullName())
		for _, p := range claim.Placements {
			requests, devices = appendNew(requests, p.Request), appendNew(devices, p.Device)
			sum.CPUs, sum.Mems, sum.PoolCPUs = sum.CPUs.Union(p.CPUs), sum.Mems.Union(p.Mems), sum.PoolCPUs.Union(p.PoolCPUs)
			sum.MilliCPU, sum.Memory = sum.MilliCPU+p.MilliCPU, sum.Memory+p.Memory
			sum.Hugepages = sum.Hugepages.Plus(p.Hugepages)
		}
	}
	if len(a.nodes) > 0 && slices.Min(a.nodes) < slices.Max(a.nodes) {
		sum.CPUs, sum.Mems = mask.Set{}, mask.Set{}
	}
	sum.Request, sum.Device = strings.Join(requests, ","), strings.Join(devices, ",")
	return strings.Join(names, ","), sum
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (a *answer) notes() (notes []string) {
	name := a.workloadName()
	if name == "" {
		name = a.claims[0].fullName()
	}
	switch {
	case a.Fit == a.Pods:
	case a.Pods == 1:
		notes = append(notes, cli.Printable(name+" does not fit: "+a.Reason))
	default:
		const some = "%s: %d of %d pods fit, and the next does not: %s"
		notes = append(notes, cli.Printable(fmt.Sprintf(some, name, a.Fit, a.Pods, a.Reason)))
	}
	for _, claim := range a.claims {
		for _, p := range claim.Placements {
			for _, warning := range p.Warnings {
				notes = appendNew(notes, cli.Printable(name+" has a warning: "+warning.Message))
			}
		}
	}
	return notes
}

// workloadName returns a name such as "shop/Deployment/gateway", or "" for a claim that no pod names.
func (a *answer) workloadName() string {
	if a.Kind == "" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(a.Namespace+"/"+a.Kind+"/"+a.Name+":"+a.Path, "/"), ":")
}

func (o Outcome) fullName() string { return strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") }

func (p Placement) cells() []string {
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
		shared := fmt.Sprintf("%dm of %s", p.MilliCPU, cmp.Or(p.PoolCPUs.String(), "idle time"))
		cpus = strings.TrimPrefix(cpus+" and "+shared, " and ")
	}
	return []string{p.Request, p.Device, cpus, p.Mems.String(), memory, strings.Join(pools, ",")}
}
