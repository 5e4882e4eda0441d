package hugetlbfs

import (
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// These are Linux's constants that package syscall lacks. The hook may import only the standard library.
const (
	sysOpenTree  = 428
	sysMoveMount = 429
	sysOpenat2   = 437

	openTreeClone       = 0x01
	moveMountFromFD     = 0x04
	moveMountToFD       = 0x40
	resolveNoMagicLinks = 0x02
	resolveInRoot       = 0x10
	hugetlbfsMagic      = 0x958458f6
)

// pageSizeOf returns the page size of a hugetlbfs, or 0 for any other file system.
func pageSizeOf(stat *syscall.Statfs_t) hugepage.Size {
	if uint32(stat.Type) != hugetlbfsMagic {
		return 0
	}
	return hugepage.Size(stat.Bsize)
}

// IsAt reports whether a path of the host is in a hugetlbfs.
func IsAt(source string) bool {
	var stat syscall.Statfs_t
	return filepath.IsAbs(source) && syscall.Statfs(source, &stat) == nil && pageSizeOf(&stat) != 0
}

// enter moves the calling thread into a mount namespace.
func enter(namespace *os.File) error {
	// The kernel refuses to move a thread that shares its root and its working directory with other threads.
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	_, _, errno := syscall.Syscall(sysSetns, namespace.Fd(), syscall.CLONE_NEWNS, 0)
	return errorOf("setns", errno)
}

// openInRoot opens a directory as a process with the given root would, so that no symbolic link leads out of the root.
func openInRoot(root, dir string) (*os.File, error) {
	top, err := os.Open(root)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	name, err := syscall.BytePtrFromString(dir)
	if err != nil {
		return nil, err
	}
	how := struct{ flags, mode, resolve uint64 }{
		flags: syscall.O_DIRECTORY | syscall.O_CLOEXEC, resolve: resolveInRoot | resolveNoMagicLinks,
	}
	// The kernel gives up with EAGAIN if the path leads through "..", and anything on the machine is mounted or renamed
	// meanwhile.
	var fd uintptr
	errno := syscall.EAGAIN
	for attempt := 0; errno == syscall.EAGAIN && attempt < 32; attempt++ {
		fd, _, errno = syscall.Syscall6(sysOpenat2,
			top.Fd(), uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, 0)
	}
	if errno != 0 {
		return nil, errorOf("openat2", errno)
	}
	return os.NewFile(fd, dir), nil
}

// cloneMount returns a copy of the mount at a path. The copy is in no namespace until [attach] puts it into one.
func cloneMount(mountPoint string) (*os.File, error) {
	name, err := syscall.BytePtrFromString(mountPoint)
	if err != nil {
		return nil, err
	}
	workingDir := -100 // AT_FDCWD
	fd, _, errno := syscall.Syscall(sysOpenTree,
		uintptr(workingDir), uintptr(unsafe.Pointer(name)), openTreeClone|syscall.O_CLOEXEC)
	if errno != 0 {
		return nil, errorOf("open_tree", errno)
	}
	return os.NewFile(fd, mountPoint), nil
}

// attach mounts a result of [cloneMount] on a directory of the calling thread's mount namespace.
func attach(clone, target *os.File) error {
	var empty byte
	_, _, errno := syscall.Syscall6(sysMoveMount, clone.Fd(), uintptr(unsafe.Pointer(&empty)),
		target.Fd(), uintptr(unsafe.Pointer(&empty)), moveMountFromFD|moveMountToFD, 0)
	return errorOf("move_mount", errno)
}

// detach unmounts the topmost mount at a path, even if it is in use.
func detach(mountPoint string) error {
	return os.NewSyscallError("umount", syscall.Unmount(mountPoint, syscall.MNT_DETACH))
}

func errorOf(call string, errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}
