package pinning

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// ociState is the part of a container's OCI state that the hook reads.
type ociState struct {
	PID    int    `json:"pid"`
	Bundle string `json:"bundle"`
}

// ociSpec is the part of a container's OCI spec that the hook reads.
type ociSpec struct {
	// Annotations give the names of the pod and the container. A pod's author can set
	// annotations, so grants are never taken from them.
	Annotations map[string]string `json:"annotations"`
	Hooks       struct {
		CreateRuntime []grant.Hook `json:"createRuntime"`
	} `json:"hooks"`
	Process struct {
		Rlimits []Rlimit `json:"rlimits"`
	} `json:"process"`
	Root struct {
		Path string `json:"path"`
	} `json:"root"`
	Mounts []hugetlbfs.Mount `json:"mounts"`
	Linux  struct {
		MountLabel   string `json:"mountLabel"`
		MemoryPolicy struct {
			Mode string `json:"mode"`
		} `json:"memoryPolicy"`
	} `json:"linux"`
}

// rootDir returns the directory that will become the container's root. The spec may give it relative to the bundle.
func (s *ociSpec) rootDir(bundle string) string {
	if filepath.IsAbs(s.Root.Path) {
		return s.Root.Path
	}
	return filepath.Join(bundle, s.Root.Path)
}

// RunHook is the body of dranuma-hook, an OCI createRuntime hook. It reads a container's OCI state
// from stdin, and pins the container with [Host.Admit] before the container's first instruction.
// args is the hook's command line, and hostRoot is the directory that holds the machine's /sys and
// /proc. RunHook needs no daemon. If it fails, the runtime does not start the container, and the
// roster has the reason.
//
// The runtime runs the hook once for each request that the container names. Each run finds all of
// the container's grants in the OCI spec, and applies them together.
func RunHook(ctx context.Context, hostRoot string, args []string, stdin io.Reader) error {
	input, err := grant.ParseArgs(args)
	if err != nil {
		return err
	}
	host := Host{Cgroups: cgroup.At(hostRoot), Roster: roster.At(input.RunDir)}
	container := NewContainer{Holder: roster.Holder{Grants: grant.Set{input.Grant}}}
	err = container.identify(hostRoot, stdin)
	if err = errors.Join(err, container.Mounts.Uncover()); err == nil {
		if priority := container.Holder.Grants.Total().RealtimeLimit(); priority > 0 {
			container.Holder.NoRealtime = !allowRealtime(container.PID, container.Rlimits, uint64(priority))
		}
		err = host.Admit(ctx, container)
	}
	if err != nil {
		return host.Refuse(container, err)
	}
	return nil
}

// identify fills in the pod, cgroup, names, mounts and further grants of the container whose OCI state is on stdin.
// If it fails, c has what was learnt until then.
func (c *NewContainer) identify(hostRoot string, stdin io.Reader) error {
	var state ociState
	if err := json.NewDecoder(stdin).Decode(&state); err != nil {
		return fmt.Errorf("read the OCI state on standard input: %w", err)
	}
	var spec ociSpec
	data, err := os.ReadFile(filepath.Join(state.Bundle, "config.json"))
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return fmt.Errorf("read the OCI spec: %w", err)
	}
	grants, err := grant.FromHooks(spec.Hooks.CreateRuntime)
	if err != nil {
		return err
	}
	path, err := cgroup.At(hostRoot).OfProcess(state.PID)
	if err != nil {
		return fmt.Errorf("find the container's cgroup: %w", err)
	}
	pod, child, ok := cgroup.PodOf(path)
	// Of each pair of annotations, the first is containerd's and the second CRI-O's.
	a, grants := spec.Annotations, grants.With(c.Holder.Grants...)
	*c = NewContainer{
		Pod: pod, PID: state.PID, Rlimits: spec.Process.Rlimits,
		Namespace: cmp.Or(a["io.kubernetes.cri.sandbox-namespace"], a["io.kubernetes.pod.namespace"]),
		PodName:   cmp.Or(a["io.kubernetes.cri.sandbox-name"], a["io.kubernetes.pod.name"], pod.UID),
		Holder: roster.Holder{
			Name:           cmp.Or(a["io.kubernetes.cri.container-name"], a["io.kubernetes.container.name"], child),
			Cgroup:         child,
			Grants:         grants,
			Unadjusted:     a[roster.AdjustedAnnotation] == "",
			NoMemoryPolicy: grants.Total().Interleave && spec.Linux.MemoryPolicy.Mode != "MPOL_INTERLEAVE",
		},
		Mounts: hugetlbfs.Container{
			Namespace: filepath.Join(hostRoot, "proc", strconv.Itoa(state.PID), "ns", "mnt"),
			Root:      spec.rootDir(state.Bundle),
			Label:     spec.Linux.MountLabel,
			Changes:   hugetlbfs.Plan(spec.Mounts, grants, hugetlbfs.IsAt),
		},
	}
	switch own := pod.Container(child); {
	case !ok || child == "":
		return fmt.Errorf("cgroup %s is not that of a pod's container; claims need the kubelet's "+
			"cgroupsPerQOS, and a runtime such as runc that gives each container a cgroup on the host", path)
	case path != own && path != cgroup.Inner(own):
		return fmt.Errorf("the container runs in cgroup %s, whose limits the driver does not manage; "+
			"remove crun's annotation run.oci.systemd.subgroup", path)
	}
	return nil
}
