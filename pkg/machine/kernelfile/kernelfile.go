// Package kernelfile reads the small files of sysfs, procfs and cgroups, which the daemon polls.
//
// [os.ReadFile] costs about three times as many system calls for such a file. The kernel lets these files be polled, so
// package os adds each to the runtime's poller and removes it again, which also wakes the poller's thread.
package kernelfile

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
)

// maxSize limits the size of a file. The kernel's files are far smaller.
const maxSize = 1 << 20

// Read returns the content of the file at path. Its errors are those of [os.ReadFile].
func Read(path string) (string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = syscall.Close(fd) }() // Nothing was written.
	var text strings.Builder
	for buffer := make([]byte, 4096); text.Len() <= maxSize; {
		switch n, err := syscall.Read(fd, buffer); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return text.String(), nil
		default:
			text.Write(buffer[:n])
		}
	}
	return "", &fs.PathError{Op: "read", Path: path, Err: syscall.EFBIG}
}
