// Package cdi tells the container runtime about prepared claims, in CDI specs:
// one spec for each claim, with one device for each of its requests.
package cdi

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
)

const (
	kind = v1alpha1.DriverName + "/claim"
	// specVersion is the first in which a kind or a device name can have all
	// the characters that ours have.
	specVersion = "0.6.0"
	// hookTimeoutSeconds bounds the hook's wait for the roster's lock, and is
	// well within the kubelet's two minutes for starting a container.
	hookTimeoutSeconds = 60
)

// DeviceID returns the CDI id for a request. It is never reused, so a runtime's
// cache cannot mistake one claim for another.
func DeviceID(claimUID, request string) string {
	return kind + "=" + deviceName(claimUID, request)
}

// IsDeviceID reports whether id is one of the driver's.
func IsDeviceID(id string) bool { return strings.HasPrefix(id, kind+"=") }

func deviceName(claimUID, request string) string { return claimUID + "_" + request }

// Variable is an environment variable.
type Variable struct{ Name, Value string }

// Env returns the variables that tell a container what these grants hold. It
// leaves out what would be empty, because among CDI devices the last value wins.
func Env(grants grant.Set) []Variable {
	total := grants.Total()
	env := []Variable{{v1alpha1.EnvCPUs, total.CPUs.String()}, {v1alpha1.EnvPoolCPUs, total.Floors().String()}, {v1alpha1.EnvMems, total.Mems.String()}}
	for _, claim := range grants.Claims() {
		env = append(env, Variable{v1alpha1.EnvCPUSetPrefix + claim.UID, grants.Of(claim.UID).Total().CPUs.String()})
	}
	return slices.DeleteFunc(env, func(v Variable) bool { return v.Value == "" })
}

func (d Dir) spec(claim *ledger.Claim) (*specs.Spec, error) {
	spec := &specs.Spec{Version: specVersion, Kind: kind}
	for _, g := range claim.Grants() {
		args, err := grant.Input{RunDir: d.RunDir, Grant: g}.Args()
		if err != nil {
			return nil, err
		}
		edits := specs.ContainerEdits{
			Hooks:  []*specs.Hook{{HookName: "createRuntime", Path: d.HookPath, Args: args, Timeout: ptr.To(hookTimeoutSeconds)}},
			Mounts: hugetlbfsMounts(claim, g.Request),
		}
		for _, v := range Env(grant.Set{g}) {
			edits.Env = append(edits.Env, v.Name+"="+v.Value)
		}
		spec.Devices = append(spec.Devices, specs.Device{Name: deviceName(claim.UID, g.Request), ContainerEdits: edits})
	}
	return spec, nil
}

// hugetlbfsMounts returns a request's mounts. They have no size option: the
// cgroup sets the limit, and knows about the container's other requests.
func hugetlbfsMounts(claim *ledger.Claim, request string) []*specs.Mount {
	paths := map[hugepage.Size]string{}
	for i := range claim.Shares {
		if claim.Shares[i].BaseRequest() == request {
			maps.Copy(paths, claim.Shares[i].HugepagesMounts)
		}
	}
	var mounts []*specs.Mount
	for _, size := range slices.Sorted(maps.Keys(paths)) {
		mounts = append(mounts, &specs.Mount{
			Type:          "hugetlbfs",
			HostPath:      "hugetlbfs",
			ContainerPath: paths[size],
			Options:       []string{"nosuid", "nodev", "mode=1777", pageSizeOption(size)},
		})
	}
	return mounts
}

func pageSizeOption(size hugepage.Size) string { return "pagesize=" + size.MountOption() }
