// Package backoff spaces out the daemon's retries. Every delay has a random part, so that daemons which fail together,
// as in an outage of the API server, do not all try again together.
package backoff

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
)

// Jitter returns a random time from d to a quarter more than d.
func Jitter(d time.Duration) time.Duration { return wait.Jitter(d, 0.25) }

// Queue returns a work queue in which each key's delay doubles with every failure, from first to limit.
func Queue(first, limit time.Duration) workqueue.TypedRateLimitingInterface[string] {
	doubling := workqueue.NewTypedItemExponentialFailureRateLimiter[string](first, limit)
	return workqueue.NewTypedRateLimitingQueue[string](jittered{doubling})
}

type jittered struct {
	workqueue.TypedRateLimiter[string]
}

func (j jittered) When(key string) time.Duration { return Jitter(j.TypedRateLimiter.When(key)) }

// Schedule lets a loop that runs often make an attempt only now and then. The zero Schedule allows one at once.
type Schedule struct {
	due   time.Time
	delay time.Duration
}

// Try reports whether an attempt is due. If so, it puts off the next one by a delay that doubles from first to limit.
func (s *Schedule) Try(first, limit time.Duration) bool {
	if time.Now().Before(s.due) {
		return false
	}
	s.delay = max(first, min(2*s.delay, limit))
	s.due = time.Now().Add(Jitter(s.delay))
	return true
}
