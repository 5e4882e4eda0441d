package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A pod's status has whole seconds only, and containerd's log has nanoseconds.
const printRuntimeLog = "journalctl --unit containerd --output cat | grep -E 'RunPodSandbox|CreateContainer|StartContainer'"

var (
	sandbox  = regexp.MustCompile(`^time="(\S+)" level=info msg="RunPodSandbox for .* uid:\\"([\w-]+)\\"`)
	creating = regexp.MustCompile(`^time="(\S+)" level=info msg="CreateContainer within sandbox \\"(\w+)\\" for container `)
	created  = regexp.MustCompile(`msg="CreateContainer within sandbox \\"(\w+)\\" for .* returns container id \\"(\w+)\\"`)
	started  = regexp.MustCompile(`^time="(\S+)" level=info msg="StartContainer for \\"(\w+)\\" returns successfully`)
)

// sandboxTime returns the time from the kubelet's first RunPodSandbox call for a pod until containerd answered one.
func sandboxTime(log, podUID string) (time.Duration, error) {
	var begin string
	for line := range strings.Lines(log) {
		if m := sandbox.FindStringSubmatch(line); m == nil || m[2] != podUID {
			continue
		} else if begin == "" {
			begin = m[1]
		} else if strings.Contains(line, "returns sandbox id") {
			return between(begin, m[1])
		}
	}
	return 0, fmt.Errorf("containerd's log does not show the creation of the sandbox of pod %s", podUID)
}

// createToRunning returns the time from the kubelet's CreateContainer call for a
// container until containerd answered its StartContainer.
func createToRunning(log, containerID string) (time.Duration, error) {
	var begin string
	latestCall := map[string]string{} // by sandbox
	for line := range strings.Lines(log) {
		if m := creating.FindStringSubmatch(line); m != nil {
			latestCall[m[2]] = m[1]
		} else if m := created.FindStringSubmatch(line); m != nil && m[2] == containerID {
			begin = latestCall[m[1]]
		} else if m := started.FindStringSubmatch(line); m != nil && m[2] == containerID && begin != "" {
			return between(begin, m[1])
		}
	}
	return 0, fmt.Errorf("containerd's log does not show both the creation and the start of container %s", containerID)
}

func between(begin, end string) (time.Duration, error) {
	from, fromErr := time.Parse(time.RFC3339Nano, begin)
	to, toErr := time.Parse(time.RFC3339Nano, end)
	return to.Sub(from), errors.Join(fromErr, toErr)
}
