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

func TestSandboxTimeIsThatOfTheGivenPod(t *testing.T) {
	const log = `time="2026-01-01T00:00:01.000000000Z" level=info msg="RunPodSandbox for name:\"a\" uid:\"u-1\" namespace:\"default\""
time="2026-01-01T00:00:02.000000000Z" level=info msg="RunPodSandbox for name:\"b\" uid:\"u-2\" namespace:\"default\""
time="2026-01-01T00:00:02.500000000Z" level=info msg="RunPodSandbox for name:\"b\" uid:\"u-2\" namespace:\"default\" returns sandbox id \"s2\""
`
	if got, err := sandboxTime(log, "u-2"); got != 500*time.Millisecond || err != nil {
		t.Errorf("got %s, %v; want 500ms", got, err)
	}
	if got, err := sandboxTime(log, "u-1"); err == nil {
		t.Errorf("u-1 never got a sandbox, but took %s", got)
	}
}
