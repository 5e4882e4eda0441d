package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

const collectTimeout = time.Minute

// Snapshot adds the cluster's objects and its containers' logs, as they are
// now, to the logs that Close keeps after a failure.
func (c *Cluster) Snapshot(name string) {
	c.collect(name+".objects", func(ctx context.Context) (string, error) {
		return c.Kubectl(ctx, "get", "--all-namespaces", "--output=yaml", "nodes,pods,resourceclaims,resourceslices")
	})
	c.collect(name+".events", func(ctx context.Context) (string, error) {
		return c.Kubectl(ctx, "events", "--all-namespaces")
	})
	// Read from the disk, which works even when the kubelet does not.
	c.collectFromGuest(name+".containers", "tail -v -n +1 /var/log/pods/*/*/*.log")
}

// keepLogs copies every log to a new directory under out/logs in the checkout.
func (c *Cluster) keepLogs() {
	if c.Admin != nil {
		c.Snapshot("final")
	}
	c.collectFromGuest("journal", "journalctl --no-pager --output=short-precise")

	dir := filepath.Join(programs.Root(), "out", "logs", time.Now().Format("20060102-150405"))
	if err := copyLogs(c.Dir, dir); err != nil {
		fmt.Fprintln(os.Stderr, "keep the logs:", err)
	}
	fmt.Fprintln(os.Stderr, "The cluster's logs are in", dir)
}

func (c *Cluster) collectFromGuest(name, script string) {
	if c.Guest != nil {
		c.collect(name, func(ctx context.Context) (string, error) { return c.Guest.Run(ctx, script) })
	}
}

// collect writes <name>.log. It runs when things are broken, so it records a
// failure to read in the file and carries on.
func (c *Cluster) collect(name string, read func(context.Context) (string, error)) {
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	text, err := read(ctx)
	if err != nil {
		text += fmt.Sprintf("\nincomplete: %v\n", err)
	}
	if err := os.WriteFile(filepath.Join(c.Dir, name+".log"), []byte(text), 0o644); err != nil {
		fmt.Fprintln(os.Stderr, "collect logs:", err)
	}
}

func copyLogs(from, to string) error {
	entries, err := os.ReadDir(from)
	errs := []error{err, os.MkdirAll(to, 0o755)}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".log" {
			data, err := os.ReadFile(filepath.Join(from, entry.Name()))
			errs = append(errs, err, os.WriteFile(filepath.Join(to, entry.Name()), data, 0o644))
		}
	}
	return errors.Join(errs...)
}
