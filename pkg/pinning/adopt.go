package pinning

import (
	"cmp"
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Adopt rebuilds a lost roster: it adds holders that are already running, and makes their pods the
// owners of their claims. It writes no cgroup, and skips a pod that has ended.
func (h Host) Adopt(ctx context.Context, running []NewContainer) error {
	unlock, err := h.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	adopted := map[string]*roster.PodEntry{}
	for _, container := range running {
		entry, err := h.register(container)
		if h.Cgroups.CanIgnore(container.Pod.Path, err) {
			continue
		}
		if err := errors.Join(err, h.setOwner(container.Pod.UID, container.Holder.Grants.Claims())); err != nil {
			return err
		}
		adopted[entry.UID] = entry
	}
	for _, entry := range adopted {
		h.recoverSpecHugepages(entry)
		if err := h.Roster.SetPod(entry); err != nil {
			return err
		}
	}
	return nil
}

// recoverSpecHugepages corrects an adopted pod's SpecHugepages, which were read from the pod's cgroup although the
// driver may have raised those limits. A limit above what the pod claims can only be the kubelet's. Otherwise the
// kubelet's limit survives in the cgroups that claim no such pages, the sandbox's among them, because the driver capped
// those cgroups at it.
func (h Host) recoverSpecHugepages(entry *roster.PodEntry) {
	names, _ := h.Cgroups.Children(entry.Path) // The list is empty if the pod has ended.
	for size, claimed := range entry.Grants.Total().Hugepages {
		current := entry.SpecHugepages[size]
		if current > claimed {
			continue
		}
		var highest int64
		for _, name := range names {
			holder := cmp.Or(entry.Holder(name), &roster.Holder{})
			limit, err := h.Cgroups.Limit(entry.Container(name), cgroup.HugetlbFiles(size)[0])
			if holder.Grants.Total().Hugepages[size] == 0 && err == nil && limit != desired.Unlimited {
				highest = max(highest, limit)
			}
		}
		entry.SpecHugepages[size] = min(current, highest)
	}
}
