package guest

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

//go:embed postgres/build.sh
var postgresScript string

// Postgres returns a directory with the PostgreSQL of the host's Debian release and
// its libraries, laid out as the root of a container image.
func Postgres(ctx context.Context) (string, error) {
	suite, err := hostSuite()
	if err != nil {
		return "", err
	}
	if err := installHostPackages(ctx); err != nil {
		return "", err
	}
	dir, err := programs.Cached(ctx, "postgres", []string{suite, postgresScript}, func(dir string) error {
		cmd := asRoot(ctx, "sh", "-c", postgresScript, "build.sh", suite, fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))
		cmd.Dir = dir
		_, err := process.Output(cmd)
		return err
	})
	return filepath.Join(dir, "files"), err
}
