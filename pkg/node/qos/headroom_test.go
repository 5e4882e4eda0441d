package qos

import (
	"testing"
	"time"
)

func TestHeadroomChangesOnceAMinuteButIsWithdrawnAtOnce(t *testing.T) {
	const failure = -1
	var o headroomOffer
	for _, step := range []struct{ second, asked, want int64 }{
		{0, failure, 0}, {5, 3000, 3000}, {10, 2000, 3000}, {64, 1000, 3000}, {65, 1000, 1000},
		{200, 1000, 1000}, {205, 2000, 2000}, {210, failure, 0}, {215, failure, 0}, {220, 2000, 0}, {270, 2000, 2000},
	} {
		if now := time.Unix(step.second, 0); step.asked == failure {
			o = o.withdraw(now)
		} else {
			o = o.follow(map[int]int64{0: step.asked}, now)
		}
		if o.milli[0] != step.want {
			t.Fatalf("at %ds the headroom is %d, want %d", step.second, o.milli[0], step.want)
		}
	}
}
