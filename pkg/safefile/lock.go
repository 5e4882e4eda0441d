package safefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// Lock waits for an exclusive lock on the file at path, and returns the function that unlocks it.
// It creates the file if needed. The lock excludes other goroutines as well as other processes. If
// ctx ends first, the error wraps the context's cause.
func Lock(ctx context.Context, path string) (func(), error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	// Closing the file unlocks it. The error of Close can be ignored, because nothing was written.
	release := func() { _ = file.Close() }
	if flock(file, syscall.LOCK_NB) == nil {
		return release, nil
	}

	// Wait in a blocking flock, because polling could miss the short moments in which the lock is free. flock cannot
	// be cancelled, so it runs in a goroutine, which unlocks the file again if ctx has ended in the meantime.
	acquired := make(chan error)
	go func() {
		select {
		case acquired <- flock(file, 0):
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

func flock(file *os.File, flags int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
