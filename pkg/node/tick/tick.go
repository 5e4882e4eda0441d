// Package tick times the daemon's periodic loops so that they wake together. On an idle node, waking the process costs
// more than the work that a loop then finds.
package tick

import (
	"math/rand/v2"
	"time"
)

// phase differs from one daemon to the next, so that the daemons of a cluster do not tick together.
var phase = rand.N(time.Hour)

// Until returns the time until the next tick of a loop with the given period, which is more than zero and at most that
// period. Two loops tick together at each common multiple of their periods.
func Until(period time.Duration) time.Duration {
	now := time.Now().Add(phase)
	return now.Truncate(period).Add(period).Sub(now)
}

// Next returns a channel that receives once, at the next tick.
func Next(period time.Duration) <-chan time.Time { return time.After(Until(period)) }
