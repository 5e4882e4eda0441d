package backoff

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDelaysDoubleUpToTheLimitAndDifferBetweenDaemons(t *testing.T) {
	const first, limit = time.Second, 4 * time.Second
	// Each case returns a function that waits for the next attempt.
	for name, start := range map[string]func(*testing.T) func(){
		"Queue": func(t *testing.T) func() {
			queue := Queue(first, limit)
			t.Cleanup(queue.ShutDown)
			return func() {
				queue.AddRateLimited("claim")
				key, _ := queue.Get()
				queue.Done(key)
			}
		},
		"Schedule": func(t *testing.T) func() {
			var s Schedule
			if !s.Try(first, limit) {
				t.Error("the first attempt is not due at once")
			}
			return func() {
				for !s.Try(first, limit) {
					time.Sleep(time.Millisecond)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				totals := map[time.Duration]bool{}
				for range 5 {
					await, began := start(t), time.Now()
					for _, want := range []time.Duration{first, 2 * first, limit, limit} {
						before := time.Now()
						await()
						if got := time.Since(before); got < want || got > want+want/4 {
							t.Errorf("waited for %s, want %s and up to a quarter more", got, want)
						}
					}
					totals[time.Since(began)] = true
				}
				if len(totals) == 1 {
					t.Error("five daemons made their last attempts at the same moment")
				}
			})
		})
	}
}
