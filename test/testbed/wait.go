package testbed

import (
	"context"
	"fmt"
	"time"
)

const (
	// Patience bounds every wait. It is generous because emulation is slow.
	Patience   = 4 * time.Minute
	pollPeriod = 500 * time.Millisecond
)

// Eventually calls check until it returns nil. When ctx or Patience ends
// first, the error holds the last reason that check gave.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var reason error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", ctx.Err(), reason)
		case <-time.After(pollPeriod):
		}
	}
}
