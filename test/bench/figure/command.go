package figure

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// Main is the body of a benchmark's command. It adds the flag -out to those that the command has defined, parses them,
// and reports what measure returns. An interrupt ends measure's context.
func Main(measure func(context.Context) ([]Figure, error)) {
	out := flag.String("out", "bench.json", "the `file` into which the figures are merged")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	figures, err := measure(ctx)
	if stop(); err == nil {
		err = Report(os.Stdout, *out, figures...)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}
