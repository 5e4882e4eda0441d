// Package preflight checks that a node can keep the driver's promises. Each
// error names what is wrong, and how to put it right.
package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/topology"
)

// nriPatience covers a runtime that is just restarting.
const nriPatience = 10 * time.Second

// Cgroups checks for cgroup v2, with the controllers that the driver sets.
func Cgroups(tree cgroup.Tree) error { return controllers(tree, "cpuset", "cpu", "memory") }

func controllers(tree cgroup.Tree, needed ...string) error {
	enabled, err := tree.Controllers()
	if cgroup.IsGone(err) {
		return fmt.Errorf("the node uses cgroup v1 (%s has no cgroup.controllers), and the driver needs cgroup v2; boot with systemd.unified_cgroup_hierarchy=1", tree.Dir("/"))
	}
	if err != nil {
		return fmt.Errorf("read the cgroup controllers: %w", err)
	}
	for _, name := range needed {
		if !slices.Contains(enabled, name) {
			return fmt.Errorf("cgroup v2 lacks the %s controller; take it out of cgroup_disable on the kernel command line, or delegate it to this node", name)
		}
	}
	return nil
}

// Hugetlb checks that the hugepages of a machine that has any can be limited.
func Hugetlb(tree cgroup.Tree, machine *topology.Machine) error {
	if !slices.ContainsFunc(machine.NUMANodes, func(n topology.NUMANode) bool { return len(n.Hugepages) > 0 }) {
		return nil
	}
	return controllers(tree, "hugetlb")
}

// KubeletManagers checks that the kubelet does not pin containers too. Its state
// files name the policies in force, however they were configured.
func KubeletManagers(kubeletRoot string) error {
	return errors.Join(
		kubeletManager(filepath.Join(kubeletRoot, "cpu_manager_state"), "cpuManagerPolicy", "none"),
		kubeletManager(filepath.Join(kubeletRoot, "memory_manager_state"), "memoryManagerPolicy", "None"),
	)
}

func kubeletManager(stateFile, setting, off string) error {
	var state struct {
		PolicyName string `json:"policyName"`
	}
	data, err := os.ReadFile(stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	if err != nil {
		return fmt.Errorf("learn the kubelet's %s from %s: %w", setting, stateFile, err)
	}
	if state.PolicyName == "" || strings.EqualFold(state.PolicyName, off) {
		return nil
	}
	return fmt.Errorf("the kubelet has %s: %s, and would pin containers over the driver; drain the node, set %s: %s, delete %s and restart the kubelet",
		setting, state.PolicyName, setting, off, filepath.Base(stateFile))
}

// NRI checks that the container runtime has opened its NRI socket.
func NRI(ctx context.Context, socket string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, nriPatience, true, func(context.Context) (bool, error) {
		info, err := os.Stat(socket)
		return err == nil && info.Mode().Type() == fs.ModeSocket, nil
	})
	if err != nil {
		return fmt.Errorf(`there is no NRI socket at %s; set disable = false under [plugins."io.containerd.nri.v1.nri"] in containerd's configuration, or point --nri-socket at it`, socket)
	}
	return nil
}

// CDI checks that the driver can write CDI specs.
func CDI(dir string) error {
	probe := filepath.Join(dir, ".dranuma-preflight")
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = errors.Join(atomicfile.Write(probe, nil, 0o600), atomicfile.Remove(probe))
	}
	if err != nil {
		return fmt.Errorf("the CDI directory is not writable: %w; point --cdi-root at one of the container runtime's cdi_spec_dirs", err)
	}
	return nil
}

// Runtime checks the container runtime by the name and version that it gives
// over NRI. Before 2.0, containerd ignores CDI devices by default, silently.
func Runtime(name, versionText string) error {
	v, err := version.ParseGeneric(versionText)
	if name == "containerd" && err == nil && v.Major() < 2 {
		return fmt.Errorf("containerd %s does not apply CDI devices by default, so containers would run unpinned; upgrade to containerd 2.0 or later", versionText)
	}
	return nil
}
