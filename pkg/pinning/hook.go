// Package hook is the createRuntime hook that pins a container before its first
// instruction. It needs no daemon, and the container fails if the hook does.
// NRI cannot promise that: when a plugin is away, containers start without it.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
)

// state is the part of the OCI state, on standard input, that the hook reads.
type state struct {
	PID    int    `json:"pid"`
	Bundle string `json:"bundle"`
}

// config is the part of the bundle's OCI spec that the hook reads.
type config struct {
	// Annotations decide nothing about who gets what.
	Annotations map[string]string `json:"annotations"`
	Hooks       struct {
		CreateRuntime []grant.Hook `json:"createRuntime"`
	} `json:"hooks"`
}

// Run pins the container whose OCI state is on stdin. The runtime runs one hook
// for each request that the container names, and each run applies all of them.
func Run(ctx context.Context, hostRoot string, args []string, stdin io.Reader) error {
	input, err := grant.ParseArgs(args)
	if err != nil {
		return err
	}
	node := pin.Node{Cgroups: cgroup.At(hostRoot), Roster: roster.At(input.RunDir)}
	arrival, err := identify(node.Cgroups, stdin)
	if err != nil {
		return err
	}
	arrival.Holder.Grants = arrival.Holder.Grants.With(input.Grant)
	return node.Admit(ctx, arrival)
}

func identify(cgroups cgroup.Tree, stdin io.Reader) (pin.Arrival, error) {
	var container state
	if err := json.NewDecoder(stdin).Decode(&container); err != nil {
		return pin.Arrival{}, fmt.Errorf("read the OCI state on standard input: %w", err)
	}
	spec, err := readConfig(filepath.Join(container.Bundle, "config.json"))
	if err != nil {
		return pin.Arrival{}, fmt.Errorf("read the OCI spec: %w", err)
	}
	grants, err := grant.FromHooks(spec.Hooks.CreateRuntime)
	if err != nil {
		return pin.Arrival{}, err
	}
	path, err := cgroups.OfProcess(container.PID)
	if err != nil {
		return pin.Arrival{}, fmt.Errorf("find the container's cgroup: %w", err)
	}
	pod, child, ok := cgroup.PodOf(path)
	if !ok || child == "" {
		return pin.Arrival{}, fmt.Errorf("cgroup %s is not that of a pod's container; claims need the kubelet's cgroupsPerQOS, and a runtime such as runc that gives each container a cgroup on the host", path)
	}
	// containerd's keys come first, then CRI-O's.
	a := spec.Annotations
	return pin.Arrival{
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

func readConfig(path string) (config, error) {
	var spec config
	data, err := os.ReadFile(path)
	if err != nil {
		return spec, err
	}
	err = json.Unmarshal(data, &spec)
	return spec, err
}
