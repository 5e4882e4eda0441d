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
	// maxPoolName leaves room for "numa4095-pool-" in the 63 characters of a
	// device's name.
	maxPoolName = 48
	// maxEntries bounds each list of pools, roles, node agents, labels and groups.
	maxEntries    = 32
	maxOvercommit = 100
)

// CPUPool is a set of CPUs that claims share in fractions, and that is closed to
// other pods.
type CPUPool struct {
	// Name is in the names of the pool's devices and of its DeviceClass.
	Name string `json:"name"`

	// CPUsPerNUMANode is the floor, which is taken out of the exclusive CPUs.
	CPUsPerNUMANode int64 `json:"cpusPerNUMANode"`

	// MaxCPUsPerNUMANode is how far the pool may grow under pressure, by borrowing
	// CPUs that no claim holds. The default is twice the floor.
	MaxCPUsPerNUMANode int64 `json:"maxCPUsPerNUMANode,omitempty"`

	// Overcommit is how many CPUs claims may take for each one of the floor, from 1
	// to 100, in thousandths at the finest. The default is 1.
	Overcommit float64 `json:"overcommit,omitempty"`

	// NUMANodes is a list such as "0-1". The default is every NUMA node with CPUs.
	NUMANodes string `json:"numaNodes,omitempty"`
}

// Role sets NUMA nodes aside for one kind of work. It is an attribute of their
// devices, and has a DeviceClass.
type Role struct {
	Name string `json:"name"`
	// NUMANodes is a list such as "0-1". A NUMA node has one role at most.
	NUMANodes string `json:"numaNodes"`
}

// NodeAgent picks pods that are kept on the reserved CPUs.
type NodeAgent struct {
	// Namespace is required, because a pod's author chooses its labels.
	Namespace string `json:"namespace"`
	// MatchLabels narrows the rule to the pods that were created with these labels.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}

func (p CPUPool) validate(field string, earlier []CPUPool) error {
	errs := []error{validateName(field+".name", p.Name, maxPoolName)}
	if slices.ContainsFunc(earlier, func(e CPUPool) bool { return e.Name == p.Name }) {
		errs = append(errs, fmt.Errorf("%s.name: an earlier pool is called %.70q too; give each its own name", field, p.Name))
	}
	floor, most := p.CPUsPerNUMANode, p.MaxCPUsPerNUMANode
	if floor < 1 || floor > maxCPUs {
		errs = append(errs, fmt.Errorf("%s.cpusPerNUMANode: %d is not between 1 and %d; write a number of CPUs such as 2", field, floor, maxCPUs))
	} else if most != 0 && (most < floor || most > maxCPUs) {
		errs = append(errs, fmt.Errorf("%s.maxCPUsPerNUMANode: %d is not between the floor and %d; write %d for a pool that never grows, or more", field, most, maxCPUs, floor))
	}
	if inRange := p.Overcommit >= 1 && p.Overcommit <= maxOvercommit; p.Overcommit != 0 && !inRange {
		errs = append(errs, fmt.Errorf("%s.overcommit: %v is not between 1 and %d; write a ratio such as 1.5", field, p.Overcommit, maxOvercommit))
	}
	return errors.Join(errs...)
}

func (r Role) validate(field string, earlier []Role) error {
	errs := []error{validateName(field+".name", r.Name, validation.DNS1123LabelMaxLength)}
	if slices.ContainsFunc(earlier, func(e Role) bool { return e.Name == r.Name }) {
		errs = append(errs, fmt.Errorf("%s.name: an earlier role is called %.70q too; list all of its NUMA nodes in one entry", field, r.Name))
	}
	if strings.TrimSpace(r.NUMANodes) == "" {
		errs = append(errs, fmt.Errorf(`%s.numaNodes: none is listed; write a list such as "0-1"`, field))
	}
	return errors.Join(errs...)
}

func (a NodeAgent) validate(field string, _ []NodeAgent) error {
	errs := []error{validateName(field+".namespace", a.Namespace, validation.DNS1123LabelMaxLength)}
	return errors.Join(append(errs, validateList(field+".matchLabels", slices.Sorted(maps.Keys(a.MatchLabels)), func(key, _ string, _ []string) error {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("%s.matchLabels: %.80q is not the key of a label; write one such as app.kubernetes.io/name", field, key)
		}
		if value := a.MatchLabels[key]; len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf(`%s.matchLabels.%s: %.70q is not the value of a label; write up to 63 letters and digits, with "-", "_" or "." between them`, field, key, value)
		}
		return nil
	}))...)
}

// validateList checks each item, alone and against those before it.
func validateList[T any](field string, items []T, validate func(item T, field string, earlier []T) error) error {
	if len(items) > maxEntries {
		return fmt.Errorf("%s: %d entries are too many; keep %d at most", field, len(items), maxEntries)
	}
	var errs []error
	for i, item := range items {
		errs = append(errs, validate(item, fmt.Sprintf("%s[%d]", field, i), items[:i]))
	}
	return errors.Join(errs...)
}

func validateName(field, name string, maxLength int) error {
	if len(name) > maxLength || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s: %.70q is not a name; write up to %d lower-case letters, digits and inner hyphens", field, name, maxLength)
	}
	return nil
}

func validateGroup(name, field string, _ []string) error {
	return validateName(field, name, validation.DNS1123LabelMaxLength)
}
