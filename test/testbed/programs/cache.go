package programs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// CacheEnv names the environment variable that moves the cache.
const CacheEnv = "DRANUMA_CACHE"

const (
	lockRetryPeriod = 200 * time.Millisecond
	progressPeriod  = time.Minute
)

// Cached returns the cache directory for name and inputs. If there is none
// yet, it calls fill with an empty directory, which becomes the entry only if
// fill succeeds. Callers that want the same entry wait for each other.
func Cached(ctx context.Context, name string, inputs []string, fill func(dir string) error) (string, error) {
	root, err := cacheRoot()
	if err != nil {
		return "", fmt.Errorf("open the cache (set %s to a writable directory): %w", CacheEnv, err)
	}
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	entry := filepath.Join(root, fmt.Sprintf("%s-%x", name, sum[:8]))
	if exists(entry) {
		return entry, nil
	}

	defer reportProgress(name)()
	lock, err := lockFile(ctx, entry+".lock")
	if err != nil {
		return "", fmt.Errorf("lock the cache entry of %s: %w", name, err)
	}
	defer func() { _ = lock.Close() }()
	if exists(entry) {
		return entry, nil
	}
	if err := fillAtomically(entry, fill); err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	return entry, nil
}

func cacheRoot() (string, error) {
	dir := os.Getenv(CacheEnv)
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(base, "dranuma")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func fillAtomically(entry string, fill func(dir string) error) error {
	partial := entry + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return os.Rename(partial, entry)
}

// lockFile takes an exclusive lock, which lasts until the file is closed.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), file.Close())
		case <-time.After(lockRetryPeriod):
		}
	}
}

// reportProgress shows that a build is alive until stop is called.
func reportProgress(name string) (stop func()) {
	fmt.Fprintf(os.Stderr, "    building %s (once; later runs use the cache)\n", name)
	start, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressPeriod):
				fmt.Fprintf(os.Stderr, "    still building %s (%s)\n", name, time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() { close(done) }
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
