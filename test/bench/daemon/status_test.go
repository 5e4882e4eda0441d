package main

import (
	"testing"
	"time"
)

func TestBurstCountsStatusWritesAndNoWait(t *testing.T) {
	const answered = 100
	for _, test := range []struct {
		name    string
		written []int64
		want    time.Duration
	}{
		{"no status", nil, 0},
		{"writes after a wait", []int64{1010, 1020, 1030}, 30},
		{"writes that begin before the last answer", []int64{50, 100, 150}, 50},
		{"writes that end before the last answer", []int64{10, 20, 30}, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			var written []time.Time
			for _, at := range test.written {
				written = append(written, time.Unix(0, at))
			}
			if got := writingAfter(time.Unix(0, answered), written); got != test.want {
				t.Errorf("got %d, want %d", got, test.want)
			}
		})
	}
}
