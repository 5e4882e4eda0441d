// Package roster records which pod runs on which claim. The daemon and the hook
// share it, as files that last until the next reboot:
//
//	node.json        the unclaimed CPUs; written by the daemon
//	claims/UID       there while the claim is prepared; holds its owner's UID
//	pods/UID.json    a [Tenant]; written by the hook
//	lock             held from reading a pod's entry to writing its cgroups
//	queue            held while waiting for the lock
//
// Nothing here waits for a disk, so NRI handlers may use it.
package roster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/enforce"
)

// version is the format of the JSON files that this release writes.
const version = 1

// ErrNotPrepared is the error for a claim that the roster does not list.
var ErrNotPrepared = errors.New("it is not prepared on this node")

// Roster is the roster in one directory.
type Roster struct {
	dir string
}

// At returns the roster in dir.
func At(dir string) Roster { return Roster{dir: dir} }

// Create makes the roster's directories, and keeps what they hold. A roster that
// had lost its tenants has no node afterwards, which marks it as incomplete.
func (r Roster) Create() error {
	if _, err := os.Stat(r.tenantsDir()); err != nil {
		if err := atomicfile.Remove(r.nodeFile()); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(r.claimsDir(), 0o700), os.MkdirAll(r.tenantsDir(), 0o700), atomicfile.Tidy(r.dir))
}

// Node returns what [Roster.SetNode] last stored.
func (r Roster) Node() (enforce.Node, error) { return load[enforce.Node](r.nodeFile()) }

// SetNode stores the state of the node.
func (r Roster) SetNode(node enforce.Node) error { return store(r.nodeFile(), node) }

// AddClaim lists a claim as prepared. A claim that is listed keeps its owner.
func (r Roster) AddClaim(uid string) error {
	file, err := os.OpenFile(r.claimFile(uid), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// RemoveClaim strikes a claim, so that no container can start with it.
func (r Roster) RemoveClaim(uid string) error { return atomicfile.Remove(r.claimFile(uid)) }

// Claims returns the UIDs of the listed claims.
func (r Roster) Claims() ([]string, error) { return list(r.claimsDir(), "") }

// Owner returns the UID of the last pod that took the claim, or "".
func (r Roster) Owner(claimUID string) (string, error) {
	data, err := os.ReadFile(r.claimFile(claimUID))
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotPrepared
	}
	return string(data), err
}

// SetOwner gives a claim to a pod. The caller holds the lock.
func (r Roster) SetOwner(claimUID, podUID string) error {
	return atomicfile.Write(r.claimFile(claimUID), []byte(podUID), 0o600)
}

func (r Roster) nodeFile() string { return filepath.Join(r.dir, "node.json") }

func (r Roster) claimsDir() string { return filepath.Join(r.dir, "claims") }

func (r Roster) claimFile(uid string) string {
	return filepath.Join(r.claimsDir(), filepath.Base(uid))
}

func list(dir, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, err
}

type versioned[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func load[T any](path string) (T, error) {
	var file versioned[T]
	data, err := os.ReadFile(path)
	if err != nil {
		return file.Data, err
	}
	err = json.Unmarshal(data, &file)
	switch {
	case file.Version > version:
		err = fmt.Errorf("%s has version %d, and this release reads up to %d; install the newer release again", path, file.Version, version)
	case err != nil:
		err = fmt.Errorf("decode %s: %w", path, err)
	}
	return file.Data, err
}

func store[T any](path string, value T) error {
	data, err := json.Marshal(versioned[T]{Version: version, Data: value})
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return atomicfile.Write(path, data, 0o600)
}
