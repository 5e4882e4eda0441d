package simulate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Result says what would happen to the demands of an [Input], in their order.
type Result struct {
	// Claims has an entry for each claim of each pod, and for each claim that no pod names.
	Claims    []Outcome         `json:"claims"`
	Workloads []WorkloadOutcome `json:"workloads,omitempty"`

	// answers has the same outcomes, grouped by [Demand].
	answers      []answer
	severalNodes bool
}

// answer is the outcome of one [Demand]. A claim that no pod names counts as one pod of a workload without a kind.
type answer struct {
	WorkloadOutcome
	claims []Outcome
	// nodes has the number of the node of each pod that fits.
	nodes []int
}

// WorkloadOutcome says how many pods of a workload would be scheduled.
type WorkloadOutcome struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	// Path leads to the pod template, if the object has several.
	Path string `json:"path,omitempty"`
	Pods int    `json:"pods"`
	Fit  int    `json:"fit"`
	// Reason says why the other pods would stay Pending.
	Reason string `json:"reason"`
}

// Outcome is where a claim would be placed, or why it would stay Pending.
type Outcome struct {
	Name       string      `json:"name"`
	Namespace  string      `json:"namespace,omitempty"`
	Fits       bool        `json:"fits"`
	Reason     string      `json:"reason"`
	Placements []Placement `json:"placements"`
	// Workload names the object whose pod has the claim, as in "Deployment/gateway".
	Workload string `json:"workload,omitempty"`
	// Node is the number of the claim's node, counted from 1. It is 0 unless several nodes are simulated.
	Node int `json:"node,omitempty"`
}

// Placement is what one request gets from one device.
type Placement struct {
	// Request is the name of the request, or "request/alternative" for a request with firstAvailable.
	Request string   `json:"request"`
	Device  string   `json:"device"`
	CPUs    mask.Set `json:"cpus"`
	Mems    mask.Set `json:"mems"`
	// MilliCPU is the CPU time that the request gets from a CPU pool or from reclaimed time.
	MilliCPU int64 `json:"milliCPU,omitempty"`
	// PoolCPUs is the floor of the request's CPU pool: the CPUs that the pool has before it grows.
	PoolCPUs mask.Set `json:"poolCPUs,omitzero"`
	// Memory is the bytes of memory that the request gets.
	Memory int64 `json:"memory,omitempty"`
	// Hugepages has the bytes of hugepages that the request gets, by page size.
	Hugepages hugepage.Amounts   `json:"hugepages,omitempty"`
	Warnings  []v1alpha1.Warning `json:"warnings,omitempty"`
}

func placementsOf(record *placement.Record) []Placement {
	placements := []Placement{}
	for _, share := range record.Shares {
		placements = append(placements, Placement{
			Request: share.Request, Device: share.Device, CPUs: share.CPUs, Mems: share.Mems,
			MilliCPU: share.Pooled() + share.Reclaimed(), PoolCPUs: share.Floors(),
			Memory: share.Memory, Hugepages: share.Hugepages, Warnings: share.Warnings,
		})
	}
	return placements
}

// outcomeOf returns the outcome of a claim of one of the answer's pods, before the claim is placed.
func (a *answer) outcomeOf(claim Claim) Outcome {
	o := Outcome{Name: claim.Name, Namespace: claim.Namespace, Reason: a.Reason, Placements: []Placement{}}
	if a.Kind != "" {
		o.Workload = a.Kind + "/" + a.Name
	}
	return o
}

func (r *Result) add(a answer) {
	r.answers, r.Claims = append(r.answers, a), append(r.Claims, a.claims...)
	if a.Kind != "" {
		r.Workloads = append(r.Workloads, a.WorkloadOutcome)
	}
}

// Err returns an error that counts the pods that do not fit, and the claims that do not fit and that no pod names. It
// returns nil if everything fits.
func (r Result) Err() error {
	var pods, claims WorkloadOutcome
	for _, a := range r.answers {
		sum := &pods
		if a.Kind == "" {
			sum = &claims
		}
		sum.Pods, sum.Fit = sum.Pods+a.Pods, sum.Fit+a.Fit
	}
	var misfits []string
	if pods.Fit < pods.Pods {
		misfits = append(misfits, fmt.Sprintf("%d of %d pods", pods.Pods-pods.Fit, pods.Pods))
	}
	if claims.Fit < claims.Pods {
		misfits = append(misfits, fmt.Sprintf("%d of %d claims", claims.Pods-claims.Fit, claims.Pods))
	}
	if misfits == nil {
		return nil
	}
	return errors.New("no fit for " + strings.Join(misfits, ", and for "))
}
