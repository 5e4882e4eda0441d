// Package flock takes locks that the kernel releases when their holder dies.
package flock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Acquire waits for the exclusive lock on the file at path, which it creates.
// The lock excludes other goroutines as it does other processes.
func Acquire(ctx context.Context, path string) (func(), error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	// Nothing was written, so closing cannot lose anything.
	release := func() { _ = file.Close() }
	if lock(file, syscall.LOCK_NB) == nil {
		return release, nil
	}

	// Waiting in the kernel, unlike polling, cannot miss a brief release. It
	// cannot be cancelled, so a waiter that is too late gives the lock back.
	acquired := make(chan error)
	go func() {
		select {
		case acquired <- lock(file, 0):
		case <-ctx.Done():
			release()
		}
	}()
	select {
	case err = <-acquired:
		if err == nil {
			return release, nil
		}
		release()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}

func lock(file *os.File, flags int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
