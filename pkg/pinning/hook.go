package pinning

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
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
}

// RunHook is the body of dranuma-hook, an OCI createRuntime hook. It reads a container's OCI state
// from stdin, and pins the container with [Host.Admit] before the container's first instruction.
// args is the hook's command line, and hostRoot is the directory that holds the machine's /sys and
// /proc. RunHook needs no daemon. If it fails, the runtime does not start the container.
//
// The runtime runs the hook once for each request that the container names. Each run finds all of
// the container's grants in the OCI spec, and applies them together.
func RunHook(ctx context.Context, hostRoot string, args []string, stdin io.Reader) error {
	input, err := grant.ParseArgs(args)
	if err != nil {
		return err
	}
	host := Host{Cgroups: cgroup.At(hostRoot), Roster: roster.At(input.RunDir)}
	container, err := identify(host.Cgroups, stdin)
	if err != nil {
		return err
	}
	container.Holder.Grants = container.Holder.Grants.With(input.Grant)
	return host.Admit(ctx, container)
}

// identify finds the pod, cgroup, names and grants of the container whose OCI state is
// on stdin.
func identify(tree cgroup.Tree, stdin io.Reader) (NewContainer, error) {
	var state ociState
	if err := json.NewDecoder(stdin).Decode(&state); err != nil {
		return NewContainer{}, fmt.Errorf("read the OCI state on standard input: %w", err)
	}
	var spec ociSpec
	data, err := os.ReadFile(filepath.Join(state.Bundle, "config.json"))
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return NewContainer{}, fmt.Errorf("read the OCI spec: %w", err)
	}
	grants, err := grant.FromHooks(spec.Hooks.CreateRuntime)
	if err != nil {
		return NewContainer{}, err
	}
	path, err := tree.OfProcess(state.PID)
	if err != nil {
		return NewContainer{}, fmt.Errorf("find the container's cgroup: %w", err)
	}
	pod, child, ok := cgroup.PodOf(path)
	if !ok || child == "" {
		return NewContainer{}, fmt.Errorf("cgroup %s is not that of a pod's container; claims need the kubelet's "+
			"cgroupsPerQOS, and a runtime such as runc that gives each container a cgroup on the host", path)
	}
	// Of each pair of annotations, the first is containerd's and the second CRI-O's.
	a := spec.Annotations
	return NewContainer{
		Pod:       pod,
		Namespace: cmp.Or(a["io.kubernetes.cri.sandbox-namespace"], a["io.kubernetes.pod.namespace"]),
		PodName:   cmp.Or(a["io.kubernetes.cri.sandbox-name"], a["io.kubernetes.pod.name"], pod.UID),
		Holder: roster.Holder{
			Name:       cmp.Or(a["io.kubernetes.cri.container-name"], a["io.kubernetes.container.name"], child),
			Cgroup:     child,
			Grants:     grants,
			Unadjusted: a[roster.AdjustedAnnotation] == "",
		},
	}, nil
}
