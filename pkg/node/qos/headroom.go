package qos

import (
	"maps"
	"time"
)

// headroomInterval is the least time between changes of the headroom, each of which
// rewrites a ResourceSlice and wakes the scheduler.
const headroomInterval = time.Minute

// offered is the headroom on offer.
type offered struct {
	milli   map[int]int64
	changed time.Time
}

// follow returns the offer after a policy has asked for milli.
func (o offered) follow(milli map[int]int64, now time.Time) offered {
	if maps.Equal(o.milli, milli) || now.Sub(o.changed) < headroomInterval {
		return o
	}
	return offered{milli: milli, changed: now}
}

// withdraw returns an offer of nothing, which does not wait.
func (o offered) withdraw(now time.Time) offered {
	if len(o.milli) == 0 {
		return o
	}
	return offered{changed: now}
}
