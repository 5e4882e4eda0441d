package guest

import (
	"context"
	_ "embed"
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
	return extractFiles(ctx, "postgres", suite, postgresScript)
}
