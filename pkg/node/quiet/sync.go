package quiet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// outcome is what one sync has found, and could not do.
type outcome struct {
	// err says why the sync could do nothing.
	err error
	// hasOverrides says that settings may differ from their originals.
	hasOverrides bool
	// drifted are the steps that undid somebody's change.
	drifted []plan.Step
	// undone are the steps that remain after the writes, and refusals has the result of each write, by path.
	undone   []plan.Step
	refusals map[string]error
}

func (t *Tuner) sync(ctx context.Context, node plan.Node) outcome {
	stored, err := t.Roster.Overrides()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return outcome{hasOverrides: true, err: fmt.Errorf("%w; to go on without the original values, remove the file", err)}
	case len(stored) == 0 && len(node.Requests) == 0:
		return outcome{}
	case !t.Enabled:
		return outcome{hasOverrides: len(stored) > 0, err: errOff}
	}

	// 1. Read the settings. irqbalance comes first, so that it puts back no interrupt that has been moved.
	h := host(t.HostRoot)
	var balancers []plan.Setting
	isBan := func(path string) bool { return strings.HasPrefix(path, balancerDir) }
	if !plan.Asking(node.Requests, plan.Bans).IsZero() || slices.ContainsFunc(slices.Collect(maps.Keys(stored)), isBan) {
		balancers = h.balancers(ctx)
	}
	settings := slices.Concat(balancers, h.files(node.Machine))

	// 2. Decide, and store the original values before any of them is overwritten.
	steps, overrides := plan.For(node, settings, stored)
	if err := t.store(stored, overrides); err != nil {
		return outcome{hasOverrides: len(stored) > 0, err: err}
	}
	stored = maps.Clone(overrides)

	// 3. Write, and read back. Only a later sync can read irqbalance back.
	result := outcome{refusals: map[string]error{}}
	if result.write(ctx, h, steps, overrides) {
		settings = slices.Concat(balancers, h.files(node.Machine))
	}
	result.undone, overrides = plan.For(node, settings, overrides)
	result.err, result.hasOverrides = t.store(stored, overrides), len(overrides) > 0
	return result
}

// write makes the writes of the steps, and notes what they have shown in the outcome and in the overrides. It reports
// whether any write succeeded.
func (o *outcome) write(ctx context.Context, h host, steps []plan.Step, overrides desired.Overrides) (wrote bool) {
	for i := range steps {
		step := &steps[i]
		if !step.Write {
			continue
		}
		switch o.refusals[step.Path] = h.write(ctx, step); {
		case o.isManaged(step):
			step.MarkManaged(overrides)
		case o.refusals[step.Path] == nil:
			step.MarkWritten(overrides)
			if wrote = true; step.Drifted {
				o.drifted = append(o.drifted, *step)
			}
		}
	}
	return wrote
}

func (t *Tuner) store(before, after desired.Overrides) error {
	if reflect.DeepEqual(before, after) || len(before)+len(after) == 0 {
		return nil
	}
	if err := t.Roster.SetOverrides(after); err != nil {
		return fmt.Errorf("store the original values: %w", err)
	}
	return nil
}
