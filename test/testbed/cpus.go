package testbed

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// NUMANode is one NUMA node of the guest.
type NUMANode struct {
	ID   int
	CPUs mask.Set
	// Cores holds the sets of sibling threads, lowest first.
	Cores []mask.Set
}

// NUMANodes returns the guest's topology as lscpu reads it, so that it does
// not depend on the code under test.
func (c *Cluster) NUMANodes(ctx context.Context) ([]NUMANode, error) {
	table, err := c.Guest.Run(ctx, "lscpu --parse=NODE,CORE,CPU | grep -v '^#'")
	if err != nil {
		return nil, err
	}
	var nodes []NUMANode
	cores := map[int]int{} // lscpu's core number to an index in Cores
	for line := range strings.Lines(table) {
		var id, core, cpu int
		if _, err := fmt.Sscanf(line, "%d,%d,%d", &id, &core, &cpu); err != nil {
			return nil, fmt.Errorf("parse lscpu's line %q: %w", line, err)
		}
		if !slices.ContainsFunc(nodes, func(n NUMANode) bool { return n.ID == id }) {
			nodes = append(nodes, NUMANode{ID: id})
		}
		node := &nodes[len(nodes)-1] // the guest numbers its CPUs node by node
		if _, seen := cores[core]; !seen {
			cores[core] = len(node.Cores)
			node.Cores = append(node.Cores, mask.Set{})
		}
		node.CPUs.Add(cpu)
		node.Cores[cores[core]].Add(cpu)
	}
	return nodes, nil
}

var allowedCPUs = regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)\n`)

// PrintedCPUs returns the CPUs of the first Cpus_allowed_list line in a container's
// logs. It fails if the logs have no such line, or only a part of it so far.
func PrintedCPUs(logs string) (mask.Set, error) {
	match := allowedCPUs.FindStringSubmatch(logs)
	if match == nil {
		return mask.Set{}, fmt.Errorf("no Cpus_allowed_list in the logs %q", logs)
	}
	return mask.Parse(match[1])
}

// StartingCPUs returns the CPUs that a container had when it last started. Its
// command must begin by printing Cpus_allowed_list from /proc/self/status, as
// the examples do.
func (c *Cluster) StartingCPUs(ctx context.Context, pod *corev1.Pod, container string) (cpus mask.Set, err error) {
	err = Eventually(ctx, func(ctx context.Context) error {
		logs, err := c.Logs(ctx, pod, container)
		if err != nil {
			return err
		}
		if cpus, err = PrintedCPUs(logs); err != nil {
			return fmt.Errorf("container %s of pod %s: %w", container, pod.Name, err)
		}
		return nil
	})
	return cpus, err
}
