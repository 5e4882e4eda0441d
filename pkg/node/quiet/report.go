package quiet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/irq"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
	"github.com/dranuma/dranuma/pkg/placement"
)

var errOff = errors.New(placement.TuningOffMessage)

// shortList keeps a list of interrupts or files within the length of a warning.
var shortList = cli.ShortList{Max: 12, And: " and "}

// report shows the outcome of a sync on the claims and on the Node. It returns what could not be restored.
func (t *Tuner) report(ctx context.Context, requests []plan.Request, o outcome) error {
	byClaim := map[string][]plan.Request{}
	for i := range requests {
		byClaim[requests[i].ClaimUID] = append(byClaim[requests[i].ClaimUID], requests[i])
	}
	for uid, requests := range byClaim {
		t.reportClaim(uid, requests, &o)
	}
	for i := range o.drifted {
		step := &o.drifted[i]
		t.Metrics.DriftRepairs.WithLabelValues(fileKind(step)).Inc()
		klog.FromContext(ctx).Info("Repaired drift", "file", step.Path, "found", step.Value, "restored", step.Want)
	}
	err, message := o.unrestored(), ""
	if err != nil {
		message = err.Error()
	}
	t.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonTuningNotRestored, message)
	return err
}

func (t *Tuner) reportClaim(uid string, requests []plan.Request, o *outcome) {
	var all mask.Set
	for _, kind := range []plan.Kind{plan.Affinity, plan.WakeLatency, plan.Governor} {
		cpus := plan.Asking(requests, kind)
		t.Reporter.SetNotApplied(uid, kind.Field(), o.whyNot(kind.Field(), cpus, t.HostRoot))
		all = all.Union(cpus)
	}
	if o.err == nil {
		t.Reporter.SetUnmovable(uid, o.unmovable(plan.Asking(requests, plan.Affinity), t.HostRoot))
	}
	if i := slices.IndexFunc(o.drifted, func(s plan.Step) bool { return s.For.Overlaps(all) }); i >= 0 {
		step := &o.drifted[i]
		t.Reporter.EmitWarning(uid, v1alpha1.ReasonDriftRepaired,
			fmt.Sprintf("%s had been changed to %q, and was set to %q", step.Path, step.Value, step.Want))
	}
}

// fileKind names the kind of a step's file, without anything that varies from one such file to the next.
func fileKind(step *plan.Step) string {
	if step.Kind == plan.Bans {
		return "irqbalance"
	}
	return path.Base(step.Path)
}

// whyNot says why a field of the tuning is not in force on some of the given CPUs, or returns "".
func (o *outcome) whyNot(field string, cpus mask.Set, hostRoot string) string {
	if o.err != nil && !cpus.IsZero() {
		return o.err.Error()
	}
	var reasons []string
	affected, interrupts := map[string]mask.Set{}, map[string][]string{}
	for i := range o.undone {
		step := &o.undone[i]
		why := o.failure(step)
		if why == "" || step.Kind.Field() != field || !step.For.Overlaps(cpus) || o.isManaged(step) {
			continue
		}
		if !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
		affected[why] = affected[why].Union(step.For.Intersect(cpus))
		if step.Kind == plan.Affinity {
			interrupts[why] = append(interrupts[why], irq.Label(hostRoot, step.IRQ))
		}
	}
	for i, why := range reasons {
		if reasons[i] = fmt.Sprintf("CPUs %s: %s", affected[why], why); interrupts[why] != nil {
			reasons[i] += ", for interrupts " + shortList.Join(interrupts[why])
		}
	}
	return strings.Join(reasons, "; ")
}

// failure says why a step remains, or returns "" if that is no failure.
func (o *outcome) failure(step *plan.Step) string {
	refusal, wasWritten := o.refusals[step.Path]
	if pathErr, ok := errors.AsType[*fs.PathError](refusal); ok {
		refusal = pathErr.Err
	}
	switch file := fileKind(step); {
	case step.Obstacle != "":
		return step.Obstacle
	case step.Kind == plan.Governor && errors.Is(refusal, syscall.EINVAL):
		return fmt.Sprintf("the kernel refuses the governor %s; choose one from scaling_available_governors", step.Want)
	case errors.Is(refusal, syscall.ENOSPC):
		return "the other CPUs have no interrupt vector left; claim fewer CPUs of the NUMA node"
	case refusal != nil:
		return fmt.Sprintf("%s cannot be set: %v", file, refusal)
	case !wasWritten || step.Drifted || step.Kind == plan.Bans:
		// The setting has only just appeared or been changed, or irqbalance has yet to scan. The next sync will tell.
		return ""
	default:
		return file + " does not keep the value that is written to it"
	}
}

// isManaged reports whether the kernel has refused a step because it manages the interrupt's affinity itself, as for
// the queues of NVMe and virtio disks. The error depends on the kernel's release.
func (o *outcome) isManaged(step *plan.Step) bool {
	refusal := o.refusals[step.Path]
	return step.Kind == plan.Affinity && (errors.Is(refusal, fs.ErrPermission) || errors.Is(refusal, syscall.EIO))
}

// unmovable names the managed interrupts that arrive on the given CPUs, or returns "" if there are none.
func (o *outcome) unmovable(cpus mask.Set, hostRoot string) string {
	var labels []string
	for i := range o.undone {
		if step := &o.undone[i]; o.isManaged(step) && step.CPUs.Overlaps(cpus) {
			labels = append(labels, irq.Label(hostRoot, step.IRQ))
		}
	}
	if len(labels) == 0 {
		return ""
	}
	return "the kernel lets nobody move interrupts " + shortList.Join(labels) +
		"; those of a disk fire only for I/O that is started on the CPUs of their queue"
}

// unrestored returns an error if a setting keeps the daemon's value although no claim needs it.
func (o *outcome) unrestored() error {
	if o.err != nil && o.hasOverrides {
		return fmt.Errorf("the settings that were tuned for claims cannot be restored: %w", o.err)
	}
	var failures []string
	for i := range o.undone {
		if step := &o.undone[i]; step.For.IsZero() && o.failure(step) != "" && !o.isManaged(step) {
			failures = append(failures, fmt.Sprintf("%s (%s)", step.Path, o.failure(step)))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("cannot restore %s; any other value that you give such a setting is kept", shortList.Join(failures))
}
