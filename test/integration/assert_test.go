package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// patience bounds every wait. It is no claim about speed: it only ends a test
// that would otherwise hang.
const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls check until it returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still, after %s: %v", patience, err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func disjoint(t *testing.T, what string, a, b mask.Set) {
	t.Helper()
	if a.Overlaps(b) {
		t.Errorf("%s: %s and %s overlap", what, a, b)
	}
}

// mentions wants text to hold each of words.
func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// refused wants an error that holds each of words.
func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got success, want an error that mentions %q", words)
	}
	mentions(t, err.Error(), words...)
}

// runsOn returns a check that a container's effective CPUs are want.
func runsOn(c *fakenode.Container, want mask.Set) func() error {
	return func() error {
		got, err := c.CPUs()
		if err == nil && got != want {
			return fmt.Errorf("container %s runs on CPUs %s, want %s", c.Name, got, want)
		}
		return err
	}
}

// files holds the contents of a cgroup's files by name.
type files map[string]string

// cgroupReader is one cgroup, or a container, which answers with what counts for its workload.
type cgroupReader interface {
	fmt.Stringer
	Read(name string) (string, error)
}

// has returns a check that a cgroup's files are as in want.
func has(cgroup cgroupReader, want files) func() error {
	return func() error {
		for name, value := range want {
			got, err := cgroup.Read(name)
			if err != nil {
				return err
			}
			// The kernel keeps the period of a cpu.max that is given only a quota.
			if got = strings.TrimSuffix(got, " 100000"); got != value {
				return fmt.Errorf("%s of %s is %q, want %q", name, cgroup, got, value)
			}
		}
		return nil
	}
}

// hugetlb returns the files that limit 2Mi pages to mebibytes.
func hugetlb(mebibytes int) files {
	limit := fmt.Sprint(mebibytes << 20)
	return files{"hugetlb.2MB.max": limit, "hugetlb.2MB.rsvd.max": limit}
}
