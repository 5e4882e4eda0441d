package pinning

import (
	"errors"
	"slices"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
)

func (h Host) shared() hugetlbfs.Store { return hugetlbfs.At(h.Roster.Dir()) }

// forgetPod frees the hugetlbfs that a pod's containers shared, and then removes the pod's roster entry. The caller
// holds the roster's lock.
func (h Host) forgetPod(podUID string) error {
	if err := h.shared().Remove(podUID); err != nil {
		return err
	}
	return h.Roster.RemovePod(podUID)
}

// freeOrphans frees the shared hugetlbfs of every pod whose cgroup is gone. Such a file system is left over if the
// pod's roster entry was lost. The caller holds the roster's lock.
func (h Host) freeOrphans() error {
	uids, err := h.shared().PodUIDs()
	if err != nil || len(uids) == 0 {
		return err
	}
	pods, err := h.Cgroups.Pods()
	if err != nil {
		return err
	}
	for _, uid := range uids {
		if !slices.ContainsFunc(pods, func(pod cgroup.Pod) bool { return pod.UID == uid }) {
			err = errors.Join(err, h.shared().Remove(uid))
		}
	}
	return err
}
