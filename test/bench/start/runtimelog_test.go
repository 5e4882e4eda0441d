package main

import (
	"testing"
	"time"
)

func TestContainersThatStartSideBySideKeepTheirOwnTimes(t *testing.T) {
	const log = `time="2026-01-01T00:00:01.000000000Z" level=info msg="CreateContainer within sandbox \"s1\" for container name:\"app\""
time="2026-01-01T00:00:01.250000000Z" level=info msg="CreateContainer within sandbox \"s2\" for container name:\"app\""
time="2026-01-01T00:00:01.500000000Z" level=info msg="CreateContainer within sandbox \"s2\" for name:\"app\" returns container id \"c2\""
time="2026-01-01T00:00:01.600000000Z" level=info msg="CreateContainer within sandbox \"s1\" for name:\"app\" returns container id \"c1\""
time="2026-01-01T00:00:01.700000000Z" level=info msg="StartContainer for \"c1\""
time="2026-01-01T00:00:02.000000000Z" level=info msg="StartContainer for \"c2\" returns successfully"
time="2026-01-01T00:00:03.500000000Z" level=info msg="StartContainer for \"c1\" returns successfully"
time="2026-01-01T00:00:04.000000000Z" level=info msg="StartContainer for \"c3\" returns successfully"
`
	for id, want := range map[string]time.Duration{"c1": 2500 * time.Millisecond, "c2": 750 * time.Millisecond} {
		if got, err := createToRunning(log, id); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", id, got, err, want)
		}
	}
	if got, err := createToRunning(log, "c3"); err == nil {
		t.Errorf("c3 was never created, but took %s", got)
	}
}
