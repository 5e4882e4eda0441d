package preflight

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

// verdict fails the test unless err mentions want, or is nil if want is empty. Only the verdict "cannot tell" may be
// ErrCannotTell, because the daemon starts despite that error.
func verdict(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) ||
		errors.Is(err, ErrCannotTell) != (want == "cannot tell") {
		t.Errorf("got %v, want %q", err, want)
	}
}

// mountsOf parses mounts that are each written as "device root mountpoint options".
func mountsOf(t *testing.T, lines ...string) mounts {
	t.Helper()
	var table strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&table, "%d 1 %s - ext4 /dev/disk rw\n", i+2, line)
	}
	parsed, err := mountinfo.GetMountsFromReader(strings.NewReader(table.String()), nil)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestHostsMountFlagsDecide(t *testing.T) {
	for _, tc := range []struct {
		name string
		// volume is the device and the root of the pod's mount at /var/lib/kubelet.
		volume string
		host   []string
		want   string
	}{
		{"one file system", "8:1 /var/lib/kubelet", nil, ""},
		{"a noexec /var", "8:2 /lib/kubelet", []string{"8:2 / /var rw,noexec"}, "mounts /var noexec"},
		{"a noexec mount with a similar name", "8:1 /var/lib/kubelet", []string{"8:2 / /var/lib/kube rw,noexec"}, ""},
		{"a disk below a noexec /var", "8:3 /", []string{"8:2 / /var rw,noexec", "8:3 / /var/lib/kubelet rw"}, ""},
		{
			"a noexec bind mount onto itself", "8:1 /var/lib/kubelet",
			[]string{"8:1 /var/lib/kubelet /var/lib/kubelet rw,noexec"}, "mounts /var/lib/kubelet noexec",
		},
		{"a noexec mount that is covered", "8:2 /lib/kubelet", []string{"8:2 / /var rw,noexec", "8:2 / /var rw"}, ""},
		{"a second mount elsewhere", "8:2 /lib/kubelet", []string{"8:2 / /mnt rw,noexec", "8:2 / /var rw"}, ""},
		{"a link out of a noexec /var", "8:3 /kubelet", []string{"8:2 / /var rw,noexec", "8:3 / /data rw"}, ""},
		{"a link into a noexec disk", "8:3 /kubelet", []string{"8:3 / /data rw,noexec"}, "mounts /data noexec"},
		{"a link to one of two mounts", "8:3 /kubelet", []string{"8:3 / /data rw,noexec", "8:3 / /mnt rw"}, "cannot tell"},
		{"a device that the host does not list", "8:3 /", nil, "cannot tell"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			own := mountsOf(t, "0:50 / / ro", tc.volume+" /var/lib/kubelet rw")
			host := mountsOf(t, append([]string{"8:1 / / rw"}, tc.host...)...)
			verdict(t, executableOnHost("/var/lib/kubelet/bin/hook", own, host), tc.want)
		})
	}
}

func TestHookIsRun(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		mode         os.FileMode
		want         string
	}{
		{"it works", `test "$1" = --version`, 0o755, ""},
		{"it may not be run", "true", 0o644, "permission denied; set the chart's hostPaths.hookDir"},
		{"it fails", "echo broken; exit 3", 0o755, "broken"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root := t.TempDir()
			hook := filepath.Join(root, "hook")
			verdict(t, Hook(t.Context(), hook, root), "not installed")
			if err := os.WriteFile(hook, []byte("#!/bin/sh\n"+tc.script), tc.mode); err != nil {
				t.Fatal(err)
			}
			verdict(t, Hook(t.Context(), hook, root), tc.want)
		})
	}
}
