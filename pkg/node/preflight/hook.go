package preflight

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
)

const (
	hookTimeout = 30 * time.Second
	moveHook    = "set the chart's hostPaths.hookDir, or --hook-dir, to a directory from which the host may run " +
		"programs, such as /opt/dranuma/bin"
)

// Hook checks that the container runtime can run the installed hook at the given path. Otherwise no holder could start.
//
// Running the hook is not proof enough in a pod, because runc mounts a hostPath volume without the host's noexec
// flag. So Hook also reads the host's mounts, from proc/1/mountinfo below hostRoot. It returns [ErrCannotTell] if the
// hook runs here, but the host's mounts do not settle the question.
func Hook(ctx context.Context, path, hostRoot string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return &Error{Cause: fmt.Errorf("the hook %s is not installed", path), Fix: "restart the daemon, which installs it"}
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	if output, err := exec.CommandContext(ctx, path, "--version").CombinedOutput(); err != nil {
		if len(output) > 0 {
			err = fmt.Errorf("%w: %.200q", err, output)
		}
		return &Error{Cause: fmt.Errorf("the hook %s does not run, so no holder could start: %w", path, err), Fix: moveHook}
	}
	if _, onHost := below(hostRoot, path); onHost {
		return nil // The hook was not reached through a volume, so the host's own flags applied.
	}
	own, ownErr := mountinfo.GetMounts(nil)
	host, hostErr := readMounts(filepath.Join(hostRoot, "proc/1/mountinfo"))
	if err := errors.Join(ownErr, hostErr); err != nil {
		return fmt.Errorf("%w whether the host mounts %s noexec: %s; mount the host's /proc/1/mountinfo there, "+
			"as this release's chart does", ErrCannotTell, path, err.Error())
	}
	return executableOnHost(path, own, host)
}

func readMounts(path string) (mounts, error) {
	table, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return mountinfo.GetMountsFromReader(strings.NewReader(string(table)), nil)
}

// executableOnHost checks that the host does not reach a file through a noexec mount. The file has the same path in
// this process, whose mounts are "own", as on the host.
//
// The path alone does not identify the host's mount, because on the host it may lead through symbolic links, as
// /var/lib/kubelet and /opt often do. So the file is identified by its device and its place in the file system.
func executableOnHost(path string, own, host mounts) error {
	var routes mounts
	if volume, rest := own.holding(path); volume != nil {
		for _, m := range host {
			inMount, ok := below(m.Root, filepath.Join(volume.Root, rest))
			hostPath := filepath.Join(m.Mountpoint, inMount)
			if top, _ := host.holding(hostPath); !ok || top != m || m.Major != volume.Major || m.Minor != volume.Minor {
				continue
			}
			if hostPath == path {
				routes = mounts{m}
				break
			}
			routes = append(routes, m)
		}
	}
	refuses := slices.ContainsFunc(routes, isNoexec)
	allows := slices.ContainsFunc(routes, func(m *mountinfo.Info) bool { return !isNoexec(m) })
	if refuses == allows {
		return fmt.Errorf("%w whether the host mounts %s noexec, because %d of the host's mounts hold the file; "+
			"run it there with --version", ErrCannotTell, path, len(routes))
	}
	if refuses {
		const cause = "the host mounts %s noexec, so the hook %s cannot run there, and no holder could start"
		return &Error{Cause: fmt.Errorf(cause, routes[0].Mountpoint, path), Fix: moveHook}
	}
	return nil
}

// mounts are the lines of a mountinfo file, in order.
type mounts []*mountinfo.Info

// holding returns the mount that a path without symbolic links leads to, and the rest of the path below its mount
// point. Of several mounts at one mount point, the last one covers the others.
func (ms mounts) holding(path string) (top *mountinfo.Info, rest string) {
	for _, m := range ms {
		if inMount, ok := below(m.Mountpoint, path); ok && (top == nil || len(m.Mountpoint) >= len(top.Mountpoint)) {
			top, rest = m, inMount
		}
	}
	return top, rest
}

func isNoexec(m *mountinfo.Info) bool {
	return slices.Contains(strings.Split(m.Options, ","), "noexec")
}

// below returns a path relative to dir, and whether the path is within dir.
func below(dir, path string) (string, bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}
