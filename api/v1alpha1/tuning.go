package v1alpha1

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Interrupts says whether devices may interrupt a request's exclusive CPUs.
type Interrupts string

// The values of [Interrupts]. An empty value means InterruptsKeep.
const (
	// InterruptsKeep leaves the affinity of interrupts alone.
	InterruptsKeep Interrupts = "Keep"
	// InterruptsMove moves every device interrupt that the kernel lets move to other CPUs.
	InterruptsMove Interrupts = "Move"
)

// LoadBalancing says whether the kernel moves threads between a request's exclusive CPUs.
type LoadBalancing string

// The values of [LoadBalancing]. An empty value means LoadBalancingEnabled.
const (
	// LoadBalancingEnabled lets the kernel spread a container's threads over its CPUs.
	LoadBalancingEnabled LoadBalancing = "Enabled"
	// LoadBalancingDisabled makes the CPUs an isolated cpuset partition, which unbound work queues avoid too. The
	// workload must then pin each of its threads to a CPU.
	LoadBalancingDisabled LoadBalancing = "Disabled"
)

const (
	// MaxWakeLatency is the maximum of [Tuning.WakeLatency]. No idle state takes nearly as long to leave.
	MaxWakeLatency = time.Second
	// MaxRealtimePriority is the maximum of [Tuning.RealtimePriority], and the highest priority that Linux has.
	MaxRealtimePriority = 99
)

// governors are the cpufreq governors of Linux.
var governors = []string{"performance", "powersave", "schedutil", "ondemand", "conservative", "userspace"}

// Tuning keeps the kernel's own work off a request's exclusive CPUs for as long as the claim is prepared. It affects
// the whole node, so it counts only in the config of a DeviceClass, and only if the chart's quiet.enabled is true.
// A field that is not set leaves the node as it is.
type Tuning struct {
	// Interrupts says whether device interrupts are moved off the CPUs.
	Interrupts Interrupts `json:"interrupts,omitempty"`

	// LoadBalancing says whether the kernel balances load among the CPUs.
	LoadBalancing LoadBalancing `json:"loadBalancing,omitempty"`

	// WakeLatency is the longest time that a CPU may take to leave an idle state. 0s forbids all idle states.
	WakeLatency *metav1.Duration `json:"wakeLatency,omitempty"`

	// Governor names the cpufreq governor of the CPUs, such as "performance".
	Governor string `json:"governor,omitempty"`

	// RealtimePriority is the highest priority that a container may give its own threads under SCHED_FIFO or SCHED_RR.
	// It is the container's RLIMIT_RTPRIO, and so needs no capability.
	RealtimePriority int `json:"realtimePriority,omitempty"`
}

func (t Tuning) validate() error {
	errs := []error{
		validateChoice("tuning.interrupts", t.Interrupts, InterruptsMove, InterruptsKeep),
		validateChoice("tuning.loadBalancing", t.LoadBalancing, LoadBalancingDisabled, LoadBalancingEnabled),
	}
	if l := t.WakeLatency; l != nil && (l.Duration < 0 || l.Duration > MaxWakeLatency) {
		errs = append(errs, fmt.Errorf("tuning.wakeLatency: %s is not between 0s and %s; write a time such as 20us",
			l.Duration, MaxWakeLatency))
	}
	if t.Governor != "" && !slices.Contains(governors, t.Governor) {
		errs = append(errs, fmt.Errorf("tuning.governor: found %.40q; write one of %s",
			t.Governor, strings.Join(governors, ", ")))
	}
	if t.RealtimePriority < 0 || t.RealtimePriority > MaxRealtimePriority {
		errs = append(errs, fmt.Errorf("tuning.realtimePriority: found %d; write a number from 1 to %d, or 0 for none",
			t.RealtimePriority, MaxRealtimePriority))
	}
	return errors.Join(errs...)
}
