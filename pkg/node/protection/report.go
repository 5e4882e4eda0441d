package protection

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/placement"
)

// report sets or removes the warnings that follow from the last round, on the given claims and on the Node.
func (g *Guard) report(ctx context.Context, records []*placement.Record) {
	shortfalls := g.last.scene.Shortfalls()
	protectsMemory := g.State.Placer().Offer.ProtectMemory
	// Every change of a message sends an Event, and the amounts of memory in it change all the time. So a warning about
	// memory stands for a while before it is replaced or removed.
	maps.DeleteFunc(g.memoryWarned, func(_ string, at time.Time) bool { return time.Since(at) > calmPeriods*g.Period })
	for _, record := range records {
		message := func(applies bool, isOfKind func(plan.Kind) bool) string {
			i := slices.IndexFunc(shortfalls, func(f plan.Shortfall) bool {
				return f.ClaimUID == record.UID && isOfKind(f.Kind)
			})
			switch {
			case applies && g.last.err != nil:
				return "the driver cannot make sure that it is free: " + g.last.err.Error()
			case i >= 0:
				return shortfalls[i].String() + "; " + shortfalls[i].Fix()
			}
			return ""
		}
		held := record.Grants().Total()
		g.Reporter.SetWarning(record.UID, v1alpha1.ReasonHugepagesAtRisk,
			message(len(held.Hugepages) > 0, func(k plan.Kind) bool { return k != plan.Memory }))
		if _, stands := g.memoryWarned[record.UID]; stands {
			continue
		}
		text := message(held.Memory > 0 && protectsMemory, func(k plan.Kind) bool { return k == plan.Memory })
		if g.Reporter.SetWarning(record.UID, v1alpha1.ReasonMemoryAtRisk, text) && text != "" {
			g.memoryWarned[record.UID] = time.Now()
		}
	}
	g.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonMemoryProtected, nodeWarning(g.last.scene, shortfalls))
}

// nodeWarning returns the message of the Node's MemoryProtected warning, or "" if none applies.
func nodeWarning(scene plan.Scene, shortfalls []plan.Shortfall) string {
	var closed, exposed mask.Set
	promised := scene.Promised(plan.Memory)
	for i := range scene.Pods {
		closed = closed.Union(promised.Minus(scene.Pods[i].Mems))
	}
	for _, f := range shortfalls {
		if f.Kind == plan.Memory {
			exposed.Add(f.NUMANode)
		}
	}
	var messages []string
	if !closed.IsZero() {
		messages = append(messages, "some ordinary pods are kept off the memory of NUMA node "+closed.String()+
			", which claims were promised")
	}
	if !exposed.IsZero() {
		messages = append(messages, "NUMA node "+exposed.String()+
			" is short of the memory that claims were promised, and moving pods cannot make room")
	}
	return strings.Join(messages, "; ")
}
