//go:build e2e

// Package kind runs "make demo-kind" on real kind and a real container engine, in a guest of the
// size of a laptop. Only the node image differs from what a user runs.
package kind

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/laptop"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

var engine = flag.String("engine", "docker", "docker or podman")

var (
	// scratch holds the laptops' files, and in home what each finds in its home directory.
	scratch, home string
	// running ends on Ctrl-C, which fails the tests, so that they clean up.
	running context.Context
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e-kind:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if *engine != "docker" && *engine != "podman" {
		return fmt.Errorf("there is no engine %q; pick docker or podman", *engine)
	}
	var stop func()
	running, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if scratch, err = os.MkdirTemp("", "dranuma-laptop-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	home = filepath.Join(scratch, "home")
	if err := testbed.Step("Preparing the checkout, Go and the node image", func() error { return laptop.BuildHome(running, home) }); err != nil {
		return err
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests ended with status %d", code)
	}
	return nil
}

// user is someone at a laptop's terminal.
type user struct{ laptop.Laptop }

// boot starts a laptop on which the engine works, until the test ends.
func boot(t *testing.T, kernelArgs ...string) user {
	t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	must(t, err)
	l, err := laptop.Start(running, dir, home, kernelArgs...)
	must(t, err)
	u := user{l}
	t.Cleanup(func() {
		if t.Failed() && running.Err() == nil {
			u.keepLogs(t)
		}
		l.Stop()
	})
	// The demo takes Docker if it runs, and else Podman, which needs no daemon.
	if *engine == "docker" {
		u.types(t, "systemctl start docker")
	}
	return u
}

// keepLogs writes the guest's journal, and the node's and its containers' logs, to out/logs.
func (u user) keepLogs(t *testing.T) {
	t.Helper()
	logs, _ := u.Shell(running, "journalctl --no-pager; "+*engine+" exec "+node+
		" sh -c 'journalctl --no-pager; tail -v -n +1 /var/log/pods/*/*/*.log'") // there may be no node
	path := filepath.Join(programs.Root(), "out", "logs", time.Now().Format("20060102-150405")+"-kind.log")
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(logs), 0o644))
	t.Log("The laptop's logs are in", path)
}

// types runs a script that must succeed, and returns its trimmed output.
func (u user) types(t *testing.T, script string) string {
	t.Helper()
	output, err := u.Shell(running, script)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.TrimSpace(output)
}

// isRefused runs a script that must fail, and returns its output.
func (u user) isRefused(t *testing.T, script string) string {
	t.Helper()
	output, err := u.Shell(running, script)
	if err == nil {
		t.Fatalf("%s succeeded:\n%s", script, output)
	}
	return output
}

// says checks that output has each of the texts, in their order.
func says(t *testing.T, output string, texts ...string) {
	t.Helper()
	t.Log(output)
	for _, text := range texts {
		var found bool
		if _, output, found = strings.Cut(output, text); !found {
			t.Fatalf("the output lacks %q, or has it too early", text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
