package v1alpha1

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// MaxPoolName is the longest name of a CPU pool. It leaves room for the prefix "numa4095-pool-" in
	// the 63 characters of a device's name.
	MaxPoolName = 48
	// MaxEntries limits the number of items in each of these fields: a NodeConfig's pools, roles and nodeAgents, a node
	// agent's matchLabels, and a ClaimConfig's awayFrom.
	MaxEntries = 32
	// MaxOvercommit is the highest overcommit ratio of a CPU pool.
	MaxOvercommit = 100
)

// CPUPool is a set of CPUs that claims share in fractions. Ordinary pods do not run on it.
type CPUPool struct {
	// Name becomes part of the names of the pool's devices and of its DeviceClass.
	Name string `json:"name"`

	// CPUsPerNUMANode is the pool's floor: the number of CPUs that the pool always has on each of
	// its NUMA nodes. These CPUs are not offered as exclusive CPUs.
	CPUsPerNUMANode int64 `json:"cpusPerNUMANode"`

	// MaxCPUsPerNUMANode is the size to which a busy pool may grow, by borrowing CPUs that no
	// claim holds. The default is twice CPUsPerNUMANode.
	MaxCPUsPerNUMANode int64 `json:"maxCPUsPerNUMANode,omitempty"`

	// Overcommit is how many CPUs claims may request for each CPU in CPUsPerNUMANode. It ranges
	// from 1 to 100, and is rounded to thousandths. The default is 1.
	Overcommit float64 `json:"overcommit,omitempty"`

	// NUMANodes lists the NUMA nodes on which the pool gets CPUs, such as "0-1". The default is every
	// NUMA node with CPUs.
	NUMANodes string `json:"numaNodes,omitempty"`
}

// Role sets NUMA nodes aside for one kind of work. The devices of those NUMA nodes have the
// role's name as [AttributeRole], and the DeviceClass <name>.role.dra.numa selects their
// dedicated devices.
type Role struct {
	Name string `json:"name"`
	// NUMANodes lists the NUMA nodes that have the role, such as "0-1". A NUMA node has one role at most.
	NUMANodes string `json:"numaNodes"`
}

// NodeAgent selects pods that may run only on the reserved CPUs.
type NodeAgent struct {
	// Namespace is the namespace of the pods. It is required, because labels alone would let anyone who
	// can create a pod make it a node agent.
	Namespace string `json:"namespace"`
	// MatchLabels selects only those pods of the namespace that were created with all of these labels. If
	// it is empty, every pod of the namespace is selected.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}

func (p CPUPool) validate(field string, earlier []CPUPool) error {
	errs := []error{validateName(field+".name", p.Name, MaxPoolName)}
	if slices.ContainsFunc(earlier, func(e CPUPool) bool { return e.Name == p.Name }) {
		errs = append(errs, fmt.Errorf("%s.name: an earlier pool is called %.70q too; give each its own name", field, p.Name))
	}
	floor, most := p.CPUsPerNUMANode, p.MaxCPUsPerNUMANode
	if floor < 1 || floor > MaxCPUs {
		errs = append(errs, fmt.Errorf("%s.cpusPerNUMANode: %d is not between 1 and %d; write a number of CPUs such as 2",
			field, floor, MaxCPUs))
	} else if most != 0 && (most < floor || most > MaxCPUs) {
		errs = append(errs, fmt.Errorf("%s.maxCPUsPerNUMANode: %d is not between the floor and %d; "+
			"write %d for a pool that never grows, or more", field, most, MaxCPUs, floor))
	}
	if inRange := p.Overcommit >= 1 && p.Overcommit <= MaxOvercommit; p.Overcommit != 0 && !inRange {
		errs = append(errs, fmt.Errorf("%s.overcommit: %v is not between 1 and %d; write a ratio such as 1.5",
			field, p.Overcommit, MaxOvercommit))
	}
	return errors.Join(errs...)
}

func (r Role) validate(field string, earlier []Role) error {
	errs := []error{validateName(field+".name", r.Name, validation.DNS1123LabelMaxLength)}
	if slices.ContainsFunc(earlier, func(e Role) bool { return e.Name == r.Name }) {
		errs = append(errs, fmt.Errorf("%s.name: an earlier role is called %.70q too; "+
			"list all of its NUMA nodes in one entry", field, r.Name))
	}
	if strings.TrimSpace(r.NUMANodes) == "" {
		errs = append(errs, fmt.Errorf(`%s.numaNodes: none is listed; write a list such as "0-1"`, field))
	}
	return errors.Join(errs...)
}

func (a NodeAgent) validate(field string, _ []NodeAgent) error {
	errs := []error{validateName(field+".namespace", a.Namespace, validation.DNS1123LabelMaxLength)}
	validateLabel := func(key, _ string, _ []string) error {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("%s.matchLabels: %.80q is not the key of a label; write one such as app.kubernetes.io/name",
				field, key)
		}
		if value := a.MatchLabels[key]; len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf(`%s.matchLabels.%s: %.70q is not the value of a label; `+
				`write up to 63 letters and digits, with "-", "_" or "." between them`, field, key, value)
		}
		return nil
	}
	keys := slices.Sorted(maps.Keys(a.MatchLabels))
	return errors.Join(append(errs, validateList(field+".matchLabels", keys, validateLabel))...)
}

// validateList checks that a list in a config has at most MaxEntries items, and calls the given function for each item.
// That function also gets the item's field path, such as "pools[2]", and the earlier items, so that it can detect
// repeats.
func validateList[T any](field string, items []T, validate func(item T, field string, earlier []T) error) error {
	if len(items) > MaxEntries {
		return fmt.Errorf("%s: %d entries are too many; keep %d at most", field, len(items), MaxEntries)
	}
	var errs []error
	for i, item := range items {
		errs = append(errs, validate(item, fmt.Sprintf("%s[%d]", field, i), items[:i]))
	}
	return errors.Join(errs...)
}

func validateName(field, name string, maxLength int) error {
	if len(name) > maxLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s: %.70q is not a name; write up to %d lower-case letters, digits and inner hyphens",
			field, name, maxLength)
	}
	return nil
}

func validateGroup(name, field string, _ []string) error {
	return validateName(field, name, validation.DNS1123LabelMaxLength)
}
