package safefile

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestAWaiterThatGaveUpDoesNotKeepTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	release, err := Lock(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Lock(brief, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second holder got %v", err)
	}
	release()
	time.Sleep(50 * time.Millisecond) // The cancelled waiter gets the lock first, and must release it.

	patient, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if release, err = Lock(patient, path); err != nil {
		t.Fatal(err)
	}
	release()
}
