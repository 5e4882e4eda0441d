package offer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Reason says why some of a NUMA node's CPUs, memory or hugepages are not offered to claims.
type Reason string

// The reasons for a [Deduction].
const (
	// ReasonConfig marks what the reserved section of the NodeConfig keeps back.
	ReasonConfig Reason = "config"
	// ReasonKubelet marks the kubelet's reservations and eviction threshold.
	ReasonKubelet Reason = "kubelet"
	// ReasonHost marks CPUs that the host's cgroups keep from all pods, and that are not reserved anyway.
	ReasonHost Reason = "withheld by the host"
	// ReasonOrdinaryPods marks a core that is kept for ordinary pods when they cannot use the reserved
	// CPUs, as under strictReservation.
	ReasonOrdinaryPods Reason = "ordinary pods"
	// ReasonIncompleteCores marks CPUs that the NodeConfig's wholeCores rules out, because another thread
	// of their core is unavailable.
	ReasonIncompleteCores Reason = "incomplete cores"
	// ReasonHugepages marks memory that is in hugepage pools.
	ReasonHugepages Reason = "hugepage pools"
	// ReasonNotFarMemory marks the memory of a NUMA node that has no CPUs and is not listed in the
	// NodeConfig's farMemory.
	ReasonNotFarMemory Reason = "not in farMemory"
	// ReasonNodeAllocatable marks what is kept back so that all devices together offer no more than the
	// Node's status.allocatable.
	ReasonNodeAllocatable Reason = "Node allocatable"
	// ReasonRounding marks the memory that is lost by rounding down to a multiple of [MemoryUnit].
	ReasonRounding Reason = "rounding"
	// reasonPool, followed by the name of a CPU pool, marks the CPUs of that pool's floor.
	reasonPool Reason = "pool "
)

// Account shows how much of one resource of one NUMA node is offered, and why the rest is not. Its
// amounts are in CPUs or in bytes.
type Account struct {
	NUMANode int `json:"numaNode"`
	// Resource is the name of the capacity, such as "cpu", "memory" or "hugepages2Mi".
	Resource   string      `json:"resource"`
	Capacity   int64       `json:"capacity"`
	Deductions []Deduction `json:"deductions"`
	// Allocatable is what is offered: Capacity less the Deductions. It equals the sum over the NUMA
	// node's devices, not counting those of the shared and reclaimed tiers.
	Allocatable int64 `json:"allocatable"`
}

// Deduction is an amount of a NUMA node's CPUs, memory or hugepages that is not offered to claims,
// with the reason.
type Deduction struct {
	Reason Reason   `json:"reason"`
	Amount int64    `json:"amount"`
	CPUs   mask.Set `json:"cpus,omitzero"`
}

// deduct records d, and subtracts its amount from Allocatable. Deductions with the same reason are
// merged into one.
func (a *Account) deduct(d Deduction) {
	if d.Amount == 0 {
		return
	}
	a.Allocatable -= d.Amount
	if i := slices.IndexFunc(a.Deductions, func(e Deduction) bool { return e.Reason == d.Reason }); i >= 0 {
		a.Deductions[i].Amount += d.Amount
		a.Deductions[i].CPUs = a.Deductions[i].CPUs.Union(d.CPUs)
		return
	}
	a.Deductions = append(a.Deductions, d)
}

func (a *Account) format(amount int64) string {
	if a.Resource == v1alpha1.CapacityCPU {
		return strconv.FormatInt(amount, 10)
	}
	return machine.FormatBytes(amount)
}

// Accounts has an [Account] for each resource of each NUMA node, sorted by NUMA node.
type Accounts []Account

// Table returns a text table of each NUMA node's resources: how much there is, how much is offered,
// and a line for each deduction.
func (accounts Accounts) Table() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NUMA NODE\tRESOURCE\tCAPACITY\tALLOCATABLE\tDEDUCTIONS")
	for _, a := range accounts {
		var lines []string
		for _, d := range a.Deductions {
			line := fmt.Sprintf("%s %s", a.format(d.Amount), d.Reason)
			if !d.CPUs.IsZero() {
				line += fmt.Sprintf(" (%s)", d.CPUs)
			}
			lines = append(lines, line)
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", a.NUMANode, a.Resource, a.format(a.Capacity), a.format(a.Allocatable),
			cmp.Or(strings.Join(lines, "\n\t\t\t\t"), "none"))
	}
	_ = w.Flush() // A strings.Builder never fails.
	return text.String()
}

func (b *builder) openAccount(numaNode int, resource string, capacity int64) *Account {
	a := &Account{NUMANode: numaNode, Resource: resource, Capacity: capacity, Allocatable: capacity}
	b.accounts = append(b.accounts, a)
	a.Deductions = []Deduction{} // JSON output has [] and not null.
	return a
}

// sortedAccounts returns every [Account], sorted by NUMA node. It leaves out accounts whose Capacity is 0, such as the
// memory account of a NUMA node without memory.
func (b *builder) sortedAccounts() Accounts {
	accounts := Accounts{}
	for _, account := range b.accounts {
		if account.Capacity > 0 {
			accounts = append(accounts, *account)
		}
	}
	slices.SortStableFunc(accounts, func(x, y Account) int { return x.NUMANode - y.NUMANode })
	return accounts
}
