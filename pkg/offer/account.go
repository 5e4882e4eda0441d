package allocatable

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Reason says why a part of a resource is not offered.
type Reason string

// The reasons for a [Deduction].
const (
	// ReasonConfig is the configuration's reserved section.
	ReasonConfig Reason = "config"
	// ReasonKubelet is the kubelet's reservations and eviction threshold.
	ReasonKubelet Reason = "kubelet"
	// ReasonOrdinaryPods is a core for pods that cannot use the reserved CPUs.
	ReasonOrdinaryPods Reason = "ordinary pods"
	// ReasonIncompleteCores is what wholeCores cannot hand out.
	ReasonIncompleteCores Reason = "incomplete cores"
	// ReasonHugepages is the memory in hugepage pools.
	ReasonHugepages Reason = "hugepage pools"
	// ReasonNotFarMemory is a NUMA node without CPUs that farMemory does not list.
	ReasonNotFarMemory Reason = "not in farMemory"
	// ReasonNodeAllocatable is what would exceed the Node's allocatable amount.
	ReasonNodeAllocatable Reason = "Node allocatable"
	// ReasonRounding is what is left over from the last [MemoryUnit].
	ReasonRounding Reason = "rounding"
	// reasonPool, followed by its name, is the floor of a pool.
	reasonPool Reason = "pool "
)

// Account shows how much of one resource of one NUMA node is offered, and why not
// more. Amounts are in CPUs or bytes.
type Account struct {
	NUMANode int `json:"numaNode"`
	// Resource is the name of a device's capacity.
	Resource   string      `json:"resource"`
	Capacity   int64       `json:"capacity"`
	Deductions []Deduction `json:"deductions"`
	// Allocatable is Capacity less the Deductions, which is the sum over the NUMA
	// node's devices, those that hand out fractions aside.
	Allocatable int64 `json:"allocatable"`
}

// Deduction is a part of a resource that is not offered.
type Deduction struct {
	Reason Reason   `json:"reason"`
	Amount int64    `json:"amount"`
	CPUs   mask.Set `json:"cpus,omitzero"`
}

// deduct keeps one entry for each reason.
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
	return topology.FormatBytes(amount)
}

// Accounts are in the order of their NUMA nodes.
type Accounts []Account

// Table returns the accounts for people to read, with a line for each deduction.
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
		if len(lines) == 0 {
			lines = []string{"none"}
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", a.NUMANode, a.Resource, a.format(a.Capacity), a.format(a.Allocatable), strings.Join(lines, "\n\t\t\t\t"))
	}
	_ = w.Flush() // A strings.Builder never fails.
	return text.String()
}

func (d *division) open(numaNode int, resource string, capacity int64) *Account {
	account := &Account{NUMANode: numaNode, Resource: resource, Capacity: capacity, Deductions: []Deduction{}, Allocatable: capacity}
	d.accounts = append(d.accounts, account)
	return account
}

func (d *division) accountsOf(resource string) []*Account {
	return filter(d.accounts, func(a *Account) bool { return a.Resource == resource })
}

func (d *division) statement() Accounts {
	accounts := Accounts{}
	for _, account := range d.accounts {
		if account.Capacity > 0 {
			accounts = append(accounts, *account)
		}
	}
	slices.SortStableFunc(accounts, func(a, b Account) int { return a.NUMANode - b.NUMANode })
	return accounts
}

func filter(accounts []*Account, keep func(*Account) bool) []*Account {
	return slices.DeleteFunc(slices.Clone(accounts), func(a *Account) bool { return !keep(a) })
}
