// Package cdi tells the container runtime about prepared claims, through the Container Device Interface (CDI).
//
// Each claim has one spec file, with one CDI device for each of the claim's requests. The runtime applies a device to
// every container that names the request. The device adds the hook that pins the container, with the request's grant
// in the hook's arguments. It also adds environment variables, and a hugetlbfs mount for each hugepage size.
package cdi

import (
	"maps"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	kind = v1alpha1.DriverName + "/claim"
	// specVersion is the oldest CDI version that allows all the characters in the driver's kinds and device names.
	specVersion = "0.6.0"
	// hookTimeoutSeconds is how long the runtime lets the hook run, which includes any wait for the roster's lock.
	// It is well below the two minutes that the kubelet allows for starting a container.
	hookTimeoutSeconds = 60
)

// DeviceID returns the ID of the CDI device for one request of a claim. The ID contains the claim's UID, so a stale
// cache in the container runtime cannot mistake one claim for another.
func DeviceID(claimUID, request string) string {
	return kind + "=" + deviceName(claimUID, request)
}

// IsDeviceID reports whether the given string has the form of the IDs that [DeviceID] returns.
func IsDeviceID(id string) bool { return strings.HasPrefix(id, kind+"=") }

func deviceName(claimUID, request string) string { return claimUID + "_" + request }

// Variable is an environment variable.
type Variable struct{ Name, Value string }

// Env returns the environment variables that tell a container which CPUs and NUMA nodes the grants give it. Variables
// that would be empty are left out: if a container has several CDI devices, the last device's value wins, and an empty
// value would hide that of an earlier device.
func Env(grants grant.Set) []Variable {
	total := grants.Total()
	env := []Variable{
		{v1alpha1.EnvCPUs, total.CPUs.String()},
		{v1alpha1.EnvPoolCPUs, total.Floors().String()},
		{v1alpha1.EnvMems, total.Mems.String()},
	}
	for _, claim := range grants.Claims() {
		env = append(env, Variable{v1alpha1.EnvCPUSetPrefix + claim.UID, grants.Of(claim.UID).Total().CPUs.String()})
	}
	return slices.DeleteFunc(env, func(v Variable) bool { return v.Value == "" })
}

func (d Dir) spec(record *placement.Record) (*specs.Spec, error) {
	spec := &specs.Spec{Version: specVersion, Kind: kind}
	for _, g := range record.Grants() {
		args, err := grant.Input{RunDir: d.RunDir, Grant: g}.Args()
		if err != nil {
			return nil, err
		}
		hook := &specs.Hook{HookName: "createRuntime", Path: d.HookPath, Args: args, Timeout: new(hookTimeoutSeconds)}
		edits := specs.ContainerEdits{Hooks: []*specs.Hook{hook}, Mounts: hugetlbfsMounts(record, g.Request)}
		for _, v := range Env(grant.Set{g}) {
			edits.Env = append(edits.Env, v.Name+"="+v.Value)
		}
		spec.Devices = append(spec.Devices, specs.Device{Name: deviceName(record.UID, g.Request), ContainerEdits: edits})
	}
	return spec, nil
}

// hugetlbfsMounts returns a private hugetlbfs for each hugepage size of a request. The hook replaces it where the pod
// shares a hugetlbfs, or the container has a volume at the same path.
func hugetlbfsMounts(record *placement.Record, request string) []*specs.Mount {
	paths := record.HugepagesMounts(request)
	var mounts []*specs.Mount
	for _, size := range slices.Sorted(maps.Keys(paths)) {
		mounts = append(mounts, &specs.Mount{
			Type:          hugetlbfs.Type,
			HostPath:      hugetlbfs.Type,
			ContainerPath: hugetlbfs.Destination(paths[size]),
			Options:       hugetlbfs.Options(size),
		})
	}
	return mounts
}
