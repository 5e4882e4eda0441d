package testbed

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dranuma/dranuma/test/testbed/guest"
)

// postgresImage is the official image that demo/examples/postgres names.
const postgresImage = "postgres:17"

// postgresEntrypoint keeps the part of the official image's contract that the example
// relies on: a database is made in an empty $PGDATA, and arguments go to the server.
const postgresEntrypoint = `#!/bin/sh
set -eu
if [ ! -e "$PGDATA/PG_VERSION" ]; then
	echo "$POSTGRES_PASSWORD" | initdb --pwfile=/proc/self/fd/0 --auth-local=trust --auth-host=scram-sha-256 --no-sync
fi
exec postgres -c listen_addresses='*' "$@"
`

// ImportPostgres gives the node a stand-in for the official PostgreSQL image: the
// server of the host's Debian release, whatever its version, on top of [WorkloadImage].
func (c *Cluster) ImportPostgres(ctx context.Context) error {
	dir, err := guest.Postgres(ctx)
	if err != nil {
		return err
	}
	img, err := workloadImageWith(ctx, dir)
	if err != nil {
		return err
	}
	img.Executables["bin/entrypoint"] = []byte(postgresEntrypoint)
	img.Executables["etc/passwd"] = []byte("postgres:x:999:999::/var/lib/postgresql:/bin/sh\n")
	// The server's socket goes there, and only root can write to the image's directories.
	img.Symlinks["var/run/postgresql"] = "/dev/shm"
	img.Reference = postgresImage
	img.Config = v1.Config{Entrypoint: []string{"entrypoint"}, Env: img.Config.Env, StopSignal: "SIGINT"}
	return c.ImportImage(ctx, img)
}
