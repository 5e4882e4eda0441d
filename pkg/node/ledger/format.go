package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

// version is the format that this release writes. Every release reads all
// earlier formats, and keeps the envelope and its checksum as they are.
const version = 1

// ErrNewer is the error for a record that a later release wrote.
var ErrNewer = errors.New("a newer release of dranuma wrote it; install that release again")

// envelope wraps a record. The checksum covers the bytes as they are stored, so
// it does not depend on how any release would encode them.
type envelope struct {
	Version  int             `json:"version"`
	Checksum string          `json:"checksum"`
	Claim    json.RawMessage `json:"claim"`
}

func checksum(version int, claim []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%d\n%s", version, claim)))
}

// Encode returns the stored form of a record.
func Encode(claim *Claim) ([]byte, error) {
	payload, err := json.Marshal(claim)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: version, Checksum: checksum(version, payload), Claim: payload})
}

// Decode reverses [Encode], and proves that the record is whole.
func Decode(data []byte) (*Claim, error) {
	var env envelope
	if err := json.Unmarshal(data, &env); err != nil {
		return nil, err
	}
	// A checksum that fits our version shows that only the number is damaged.
	if env.Version > version && env.Checksum != checksum(version, env.Claim) {
		return nil, fmt.Errorf("it has version %d, and this release reads up to %d: %w", env.Version, version, ErrNewer)
	}
	if env.Checksum != checksum(env.Version, env.Claim) {
		return nil, errors.New("its checksum does not match")
	}
	var claim Claim
	if err := json.Unmarshal(env.Claim, &claim); err != nil {
		return nil, err
	}
	return &claim, nil
}
