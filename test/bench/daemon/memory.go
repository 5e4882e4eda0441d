package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	readings = 10
	// cyclers is how many claims come and go at a time.
	cyclers = 4
)

// residentOver returns the most MiB that the daemon had resident, before the
// cycles or after any tenth of them.
func residentOver(ctx context.Context, n *node, cycles int) (float64, error) {
	models, err := n.schedule(ctx, cyclers)
	if err != nil {
		return 0, err
	}
	var resident []float64
	for {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Daemon.PID()))
		if err != nil {
			return 0, err
		}
		m, err := parseMemory(string(status))
		if err != nil {
			return 0, err
		}
		fmt.Printf("%5d cycles: %.1f MiB resident, of which %.1f are the program's file; peak %.1f\n", len(resident)*cycles/readings, m.resident, m.file, m.peak)
		if resident = append(resident, m.resident); len(resident) > readings {
			return slices.Max(resident), nil
		}
		err = allAtOnce(models, func(model holder) (err error) {
			for i := 0; i < cycles/readings/cyclers && err == nil; i++ {
				err = n.cycle(ctx, model.claim)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
}

// cycle prepares and unprepares a copy of an allocated claim. Using one claim
// again would hide whatever the daemon keeps by UID.
func (n *node) cycle(ctx context.Context, model *resourceapi.ResourceClaim) error {
	claim := &resourceapi.ResourceClaim{GenerateName: "cycle-", Spec: model.Spec}
	claim, err := n.claims().Create(ctx, claim, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	claim.Status.Allocation = model.Status.Allocation
	if claim, err = n.claims().UpdateStatus(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if _, err := prepare(ctx, n.Kubelet, claim); err != nil {
		return err
	}
	return n.Kubelet.Unprepare(ctx, claim)
}

// memory is a process's use of memory, in MiB.
type memory struct{ resident, file, peak float64 }

// parseMemory reads the content of /proc/PID/status.
func parseMemory(status string) (m memory, err error) {
	for name, mib := range map[string]*float64{"VmRSS": &m.resident, "RssFile": &m.file, "VmHWM": &m.peak} {
		_, rest, _ := strings.Cut(status, name+":")
		if _, err := fmt.Sscan(rest, mib); err != nil {
			return m, fmt.Errorf("read the daemon's %s: %w", name, err)
		}
		*mib /= 1024
	}
	return m, nil
}
