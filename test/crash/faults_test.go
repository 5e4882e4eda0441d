package crash

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// fault is a way to make the daemon's writes fail.
type fault struct {
	name string
	// The fault has struck once a call fails with an error that names both.
	cause, dir string
	// inject is called again and again until then.
	inject, heal func() error
}

// faultsOf returns the faults that this machine allows. It puts each directory
// that the daemon writes to on a small file system, if it can.
func faultsOf(t *testing.T, node *fakenode.Node) []fault {
	faults := []fault{shortWrites(node)}
	for _, dir := range []string{node.Paths.Ledger(), node.Paths.CDI, node.Paths.Run, node.Paths.Metadata()} {
		if err := mountSmall(t, dir); err != nil {
			lacks(t, "a user namespace that may mount, for full and read-only disks", err)
			break
		}
		faults = append(faults, fullDisk(dir), readOnlyDisk(dir))
	}
	return faults
}

func mountSmall(t *testing.T, dir string) error {
	if os.Getenv(privateMountsEnv) == "" {
		return errors.New("the test shares the machine's mounts")
	}
	must(t, os.MkdirAll(dir, 0o700))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
		return err
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return nil
}

// shortWrites lets the daemon write only the first bytes of any file.
func shortWrites(node *fakenode.Node) fault {
	var usual unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_FSIZE, &usual)
	limit := func(bytes uint64) error {
		return errors.Join(err, unix.Prlimit(node.Daemon.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: usual.Max}, nil))
	}
	return fault{
		name: "short writes", cause: syscall.EFBIG.Error(), dir: node.Paths.Root,
		inject: func() error { return limit(200) },
		heal:   func() error { return except(limit(usual.Cur), syscall.ESRCH) },
	}
}

func fullDisk(dir string) fault {
	ballast := filepath.Join(dir, "ballast")
	return fault{
		name: "full " + filepath.Base(dir), cause: syscall.ENOSPC.Error(), dir: dir,
		inject: func() error {
			file, err := os.OpenFile(ballast, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
			if err != nil {
				return err
			}
			for block := make([]byte, 64<<10); err == nil; {
				_, err = file.Write(block)
			}
			return errors.Join(except(err, syscall.ENOSPC), file.Close())
		},
		heal: func() error { return os.Remove(ballast) },
	}
}

// readOnlyDisk is what a file system does to itself after an I/O error. It fails
// removals too.
func readOnlyDisk(dir string) fault {
	remount := func(flags uintptr) error { return unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_BIND|flags, "") }
	return fault{
		name: "read-only " + filepath.Base(dir), cause: syscall.EROFS.Error(), dir: dir,
		// The kernel refuses while a file is open for writing.
		inject: func() error { return except(remount(unix.MS_RDONLY), syscall.EBUSY) },
		heal:   func() error { return remount(0) },
	}
}

func except(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
