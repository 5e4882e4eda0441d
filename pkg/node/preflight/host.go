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

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// nriTimeout is how long [NRI] waits for the socket, in case the container runtime is restarting.
const nriTimeout = 10 * time.Second

// Cgroups checks that the node uses cgroup v2, and has the cpuset, cpu and memory controllers.
func Cgroups(tree cgroup.Tree) error { return controllers(tree, "cpuset", "cpu", "memory") }

func controllers(tree cgroup.Tree, needed ...string) error {
	enabled, err := tree.Controllers()
	if cgroup.IsGone(err) {
		const cause = "the node uses cgroup v1 (%s has no cgroup.controllers), and the driver needs cgroup v2"
		return &Error{Cause: fmt.Errorf(cause, tree.Dir("/")), Fix: "boot with systemd.unified_cgroup_hierarchy=1"}
	}
	if err != nil {
		return fmt.Errorf("read the cgroup controllers: %w", err)
	}
	for _, name := range needed {
		if !slices.Contains(enabled, name) {
			const fix = "take it out of cgroup_disable on the kernel command line, or delegate it to this node"
			return &Error{Cause: fmt.Errorf("cgroup v2 lacks the %s controller", name), Fix: fix}
		}
	}
	return nil
}

// Hugetlb checks for the hugetlb controller, which limits the hugepages of a container. A machine without hugepages
// passes without the controller.
func Hugetlb(tree cgroup.Tree, m *machine.Machine) error {
	if !slices.ContainsFunc(m.NUMANodes, func(n machine.NUMANode) bool { return len(n.Hugepages) > 0 }) {
		return nil
	}
	return controllers(tree, "hugetlb")
}

// KubeletManagers checks that the kubelet's CPU manager and memory manager are off, because they would pin the same
// containers as the driver. It reads the managers' state files, which name the policy in force whether that was set by
// a flag or in a config file. A manager without a state file counts as off, provided that kubeletRoot exists.
func KubeletManagers(kubeletRoot string) error {
	if _, err := os.Stat(kubeletRoot); err != nil {
		cause := fmt.Errorf("look for the state of the kubelet's CPU and memory managers: %w", err)
		return &Error{Cause: cause, Fix: "point --kubelet-root at the kubelet's --root-dir"}
	}
	return errors.Join(
		kubeletManager(filepath.Join(kubeletRoot, "cpu_manager_state"), "cpuManagerPolicy", "none"),
		kubeletManager(filepath.Join(kubeletRoot, "memory_manager_state"), "memoryManagerPolicy", "None"),
	)
}

// kubeletManager reads the state file of the kubelet's CPU manager or memory manager, and checks that the manager is
// turned off. The "setting" parameter names the kubelet's option for the manager, such as cpuManagerPolicy. The "off"
// parameter is the value that disables the manager, such as "none".
func kubeletManager(stateFile, setting, off string) error {
	data, err := os.ReadFile(stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var policy string
	if err == nil {
		policy, err = policyOf(data)
	}
	if err != nil {
		const fix = "check that the kubelet has %s: %s, then delete the file and restart the kubelet; " +
			"if that does not help, upgrade dranuma"
		cause := fmt.Errorf("learn the kubelet's %s from %s: %w", setting, stateFile, err)
		return &Error{Cause: cause, Fix: fmt.Sprintf(fix, setting, off)}
	}
	if strings.EqualFold(policy, off) {
		return nil
	}
	const fix = "drain the node, set %s: %s, delete %s and restart the kubelet"
	cause := fmt.Errorf("the kubelet has %s: %s, and would pin containers over the driver", setting, policy)
	return &Error{Cause: cause, Fix: fmt.Sprintf(fix, setting, off, filepath.Base(stateFile))}
}

// policyOf returns the policy that a checkpoint of the CPU manager or the memory manager names. Newer kubelets keep
// their state as JSON in the string "data". They repeat the policy at the top level only for older kubelets to read.
func policyOf(checkpoint []byte) (string, error) {
	var state struct {
		PolicyName string `json:"policyName"`
		Data       string `json:"data"`
	}
	switch err := json.Unmarshal(checkpoint, &state); {
	case err != nil:
		return "", err
	case state.Data != "":
		return policyOf([]byte(state.Data))
	case state.PolicyName == "":
		return "", errors.New("the file names no policy")
	}
	return state.PolicyName, nil
}

// NRI checks that the container runtime has created its NRI socket, and waits up to ten seconds for the socket to
// appear. It does not connect, so it cannot disturb a daemon that is running.
func NRI(ctx context.Context, socket string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, nriTimeout, true, func(context.Context) (bool, error) {
		info, err := os.Stat(socket)
		return err == nil && info.Mode().Type() == fs.ModeSocket, nil
	})
	if err != nil {
		const fix = `set disable = false under [plugins."io.containerd.nri.v1.nri"] in containerd's configuration, ` +
			"or point --nri-socket at it"
		return &Error{Cause: fmt.Errorf("there is no NRI socket at %s", socket), Fix: fix}
	}
	return nil
}

// CDI checks that the driver can write CDI specs in dir, by writing and removing a file. It creates dir if need be.
func CDI(dir string) error {
	probe := filepath.Join(dir, ".dranuma-preflight")
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = errors.Join(safefile.Write(probe, nil, 0o600), safefile.Remove(probe))
	}
	if err != nil {
		const fix = "point --cdi-root at one of the container runtime's cdi_spec_dirs"
		return &Error{Cause: fmt.Errorf("the CDI directory is not writable: %w", err), Fix: fix}
	}
	return nil
}

// Runtime checks the name and version that the container runtime reports over NRI. It passes CRI-O, and containerd from
// 2.0; an earlier containerd by default ignores CDI devices without an error. It refuses any other runtime, and a
// containerd of unknown version, because it cannot tell whether they run the hook.
func Runtime(name, versionText string) error {
	switch name {
	case "cri-o":
		return nil
	case "containerd", "v2": // Some builds report the last element of containerd's module path.
	default:
		const cause = "the container runtime %q is not known to run CDI hooks, so containers might run unpinned"
		return &Error{Cause: fmt.Errorf(cause, name), Fix: "use containerd 2.0 or later, or CRI-O"}
	}
	v, err := version.ParseGeneric(versionText)
	if err != nil {
		const cause = "containerd's version %q does not say whether it is 2.0 or later, and so applies CDI devices"
		return &Error{Cause: fmt.Errorf(cause, versionText), Fix: "use a build that reports its version, such as 2.3.0"}
	}
	if v.Major() < 2 {
		const cause = "containerd %s does not apply CDI devices by default, so containers would run unpinned"
		return &Error{Cause: fmt.Errorf(cause, versionText), Fix: "upgrade to containerd 2.0 or later"}
	}
	return nil
}
