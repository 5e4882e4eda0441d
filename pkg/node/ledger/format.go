package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dranuma/dranuma/pkg/placement"
)

// version is the version of the file format that this release writes. A release must read every earlier version. The
// fields of [envelope] and the computation of its checksum must never change. An older release relies on both to decide
// whether a file is newer or damaged.
const version = 1

// FixNewer tells an administrator what to do about [ErrNewer]. It is the end of that error's text.
const FixNewer = "install that release again"

// ErrNewer means that a stored file is in the format of a later release. The file must be left as it is.
var ErrNewer = errors.New("a newer release of dranuma wrote it; " + FixNewer)

// envelope is the content of a record's file. The checksum covers the version and the record's bytes exactly as they
// are stored, so checking it does not depend on how the reading release would encode the record.
type envelope struct {
	Version  int             `json:"version"`
	Checksum string          `json:"checksum"`
	Record   json.RawMessage `json:"claim"`
}

func checksum(version int, record []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%d\n%s", version, record)))
}

// encode returns the content of a record's file.
func encode(record *placement.Record) ([]byte, error) {
	payload, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: version, Checksum: checksum(version, payload), Record: payload})
}

// decode parses the content of a record's file, and verifies its checksum. The error wraps [ErrNewer] if a later
// release wrote the file. Any other error means that the file is damaged.
func decode(data []byte) (*placement.Record, error) {
	var env envelope
	if err := json.Unmarshal(data, &env); err != nil {
		return nil, err
	}
	// A file with a higher version number is either newer, or has a damaged version number. To find out which, compute the
	// checksum with this release's version. If that checksum matches, the number is damaged, and so is the file.
	if env.Version > version && env.Checksum != checksum(version, env.Record) {
		return nil, fmt.Errorf("it has version %d, and this release reads up to %d: %w", env.Version, version, ErrNewer)
	}
	if env.Checksum != checksum(env.Version, env.Record) {
		return nil, errors.New("its checksum does not match")
	}
	var record placement.Record
	if err := json.Unmarshal(env.Record, &record); err != nil {
		return nil, err
	}
	return &record, nil
}
