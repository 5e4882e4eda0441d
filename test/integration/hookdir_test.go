package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestMovedHookServesEarlierClaimsAndRetiresAlone(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, app := n.runHolder("app", amounts{"cpu": "2"})
	n.Daemon.Stop()
	dir := filepath.Join(n.Paths.Root, "opt")
	must(t, os.Mkdir(dir, 0o755))
	n.write(dir, "other-program", "")
	n.Daemon.Env = append(n.Daemon.Env, "HOOK_DIR="+dir)
	n.up()

	eventually(t, func() error {
		if spec := string(n.read(n.spec("app"))); !strings.Contains(spec, dir+"/dranuma-hook") {
			return errors.New("the claim's spec is still " + spec)
		}
		return nil
	})
	// The old hook has stayed, for the specs that had not been rewritten yet. Nothing needs it now.
	must(t, os.Remove(filepath.Join(n.Paths.Plugin(), "bin", "dranuma-hook")))
	eventually(t, n.healthy)
	equal(t, "CPUs after a restart", n.restart(p, "app").FirstCPUs, app.FirstCPUs)

	n.end(p)
	n.Daemon.Stop()
	n.Daemon.Args = append(n.Daemon.Args, "--retire")
	must(t, n.Daemon.Launch())
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
	equal(t, "files", fmt.Sprint(n.contents(dir, n.Paths.Plugin())), "["+dir+"/other-program]")
}

func TestHookThatTheHostCannotRunStopsTheDaemon(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	// Like a volume of the daemon's pod, the directory is not below the host's root.
	dir := t.TempDir()
	n.Daemon.Env = append(n.Daemon.Env, "HOOK_DIR="+dir)

	// The manifests of earlier releases do not show the daemon the host's mounts.
	n.up()
	mentions(t, string(n.read(n.Paths.Log)), "cannot tell whether the host mounts")
	report, err := n.Daemon.Doctor()
	must(t, err)
	mentions(t, report, "skipped", "cannot tell whether the host mounts")

	proc, mounts := filepath.Join(n.Paths.Root, "proc/1"), string(n.read("/proc/self/mountinfo"))
	must(t, os.MkdirAll(proc, 0o755))
	n.write(proc, "mountinfo", mounts)
	report, err = n.Daemon.Doctor()
	must(t, err)
	equal(t, "the report", report, "Prepared claims: 0. Problems: 0.\n")

	n.Daemon.Stop()
	n.write(proc, "mountinfo", regexp.MustCompile(`(?m)^(\S+ ){5}`).ReplaceAllString(mounts, "${0}noexec,"))
	mentions(t, n.lastWords(), "noexec, so the hook", "hostPaths.hookDir")
	refused(t, n.healthy(), "noexec, so the hook", "hostPaths.hookDir")

	n.write(proc, "mountinfo", mounts)
	must(t, os.Chmod(filepath.Join(dir, "dranuma-hook"), 0o644))
	mentions(t, n.lastWords(), "permission denied", "hostPaths.hookDir")

	// The driver can still be taken off such a node.
	n.Daemon.Args = append(n.Daemon.Args, "--retire")
	must(t, n.Daemon.Launch())
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
	equal(t, "files", len(n.contents(dir)), 0)
}

func TestChartMountsTheHooksDirectoryAtItsOwnPath(t *testing.T) {
	t.Parallel()
	const dir = "/opt/bin"
	manifest, err := render(t, "--set=hostPaths.hookDir="+dir, "--show-only=templates/daemonset.yaml")
	must(t, err)
	var daemonSet appsv1.DaemonSet
	must(t, yaml.UnmarshalStrict([]byte(manifest), &daemonSet))
	spec := daemonSet.Spec.Template.Spec
	equal(t, "HOOK_DIR is set", slices.Contains(spec.Containers[0].Env, corev1.EnvVar{Name: "HOOK_DIR", Value: dir}), true)
	sources := map[string]string{}
	for _, mount := range spec.Containers[0].VolumeMounts {
		for _, volume := range spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				sources[mount.MountPath] = volume.HostPath.Path
			}
		}
	}
	equal(t, "the source of the hook's directory", sources[dir], dir)
	equal(t, "the source of the host's mounts", sources["/host/proc/1/mountinfo"], "/proc/1/mountinfo")
}
