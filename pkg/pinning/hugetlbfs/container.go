package hugetlbfs

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// Container describes the mounts of a container that waits for its createRuntime hooks.
type Container struct {
	// Namespace is the file of the container's mount namespace, such as /proc/7/ns/mnt.
	Namespace string
	// Root is the directory that will become the container's root.
	Root string
	// Label is the SELinux context of the container's mounts, or "".
	Label   string
	Changes []Change
}

// Apply makes the container's changes, and takes the shared file systems of the given pod from the store. The container
// must not run unless Apply succeeds. Applying the same changes again does nothing.
func (c Container) Apply(store Store, podUID string) error {
	if len(c.Changes) == 0 {
		return nil
	}
	namespace, err := os.Open(c.Namespace)
	if err != nil {
		return c.Changes[0].failed(err)
	}
	defer namespace.Close()
	for _, change := range c.Changes {
		if change.Volume != "" {
			err = c.uncover(namespace, change)
		} else {
			err = c.share(namespace, change, store, podUID)
		}
		if err != nil {
			return change.failed(err)
		}
	}
	return nil
}

// Uncover makes only the changes that uncover volumes. They must be made even for a container that is refused, because
// a volume with bidirectional propagation has passed the private hugetlbfs on to the host.
func (c Container) Uncover() error {
	c.Changes = slices.DeleteFunc(slices.Clone(c.Changes), func(change Change) bool { return change.Volume == "" })
	return c.Apply(Store{}, "")
}

func (c Change) failed(err error) error {
	if c.Volume != "" {
		return fmt.Errorf("uncover the container's volume at %s: %w; give hugepagesMounts another path", c.Path, err)
	}
	return fmt.Errorf("mount the pod's shared hugetlbfs at %s: %w", c.Path, err)
}

func (c Container) uncover(namespace *os.File, change Change) error {
	volume, err := os.Stat(change.Volume)
	if err != nil {
		return err
	}
	return c.replace(namespace, change.Path, volume, func(private *os.File, _ hugepage.Size) error {
		if err := private.Chdir(); err != nil {
			return err
		}
		return detach(".")
	})
}

func (c Container) share(namespace *os.File, change Change, store Store, podUID string) error {
	source, err := store.mount(podUID, change.Path, change.Shared, c.Label)
	if err != nil {
		return err
	}
	// The container's namespace is older than a file system that was mounted just now, so take a copy of the mount along.
	shared, err := cloneMount(source)
	if err != nil {
		return err
	}
	defer shared.Close()
	wanted, err := shared.Stat()
	if err != nil {
		return err
	}
	return c.replace(namespace, change.Path, wanted, func(private *os.File, size hugepage.Size) error {
		if size != change.Shared {
			return fmt.Errorf("another request has %s pages there; give each page size its own path in hugepagesMounts", size)
		}
		return attach(shared, private)
	})
}

// replace calls change in the container's mount namespace, with the root and the page size of the private hugetlbfs at
// a path of the container. It does nothing if the path shows the wanted directory already.
func (c Container) replace(
	namespace *os.File, dir string, wanted os.FileInfo, change func(*os.File, hugepage.Size) error,
) error {
	return within(namespace, func() error {
		target, err := openInRoot(c.Root, dir)
		if err != nil {
			return err
		}
		defer target.Close()
		found, err := target.Stat()
		if err != nil || os.SameFile(found, wanted) {
			return err
		}
		var stat syscall.Statfs_t
		if err := syscall.Fstatfs(int(target.Fd()), &stat); err != nil {
			return os.NewSyscallError("fstatfs", err)
		}
		if pageSizeOf(&stat) == 0 {
			return errors.New("another mount covers the claim's hugetlbfs, perhaps through a symbolic link in the image")
		}
		return change(target, pageSizeOf(&stat))
	})
}

// within runs a function in a mount namespace, on a thread that has a working directory of its own.
func within(namespace *os.File, run func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread is never unlocked, so Go runs nothing else in the namespace.
		err := enter(namespace)
		if err == nil {
			err = run()
		}
		result <- err
	}()
	return <-result
}
