// Package roster records which pod runs with which claim. The daemon and the hook
// share the roster as a directory of files, which last until the next reboot:
//
//	node.json          a [desired.NodeState]; written by the daemon
//	memory-low.json    the memory.low that the daemon has given the cgroups above the pods
//	tuning.json        the [desired.Overrides] of the host's settings; written by the daemon
//	claims/UID         exists while the claim is prepared; holds the UID of the pod that owns the claim
//	grants/UID.json    the claim's current grants; written by the daemon
//	refusals/UID.json  a [Refusal] of the claim; written by the hook and by the daemon
//	pods/UID.json      a [PodEntry]; written by the hook and by the daemon
//	metadata/          the claims' device metadata files, which containers mount; written by the daemon's prepare
//	lock               locked from the time a pod's entry is read until its cgroups are written
//	queue              locked by a caller while it waits for the roster's lock; see [Roster.Lock]
//
// No write is synced to disk, so the package is quick enough for NRI handlers. Files are
// replaced atomically, so reading one needs no lock.
package roster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// version is the format version of the roster's JSON files, as this release writes them.
const version = 1

// ErrNotPrepared is the error for a claim that the roster does not list.
var ErrNotPrepared = errors.New("it is not prepared on this node")

// Roster gives access to the files of one roster. It keeps nothing in memory.
type Roster struct {
	dir string
}

// At returns the roster in dir.
func At(dir string) Roster { return Roster{dir: dir} }

// Dir returns the roster's directory, which is the driver's run directory.
func (r Roster) Dir() string { return r.dir }

// Create makes the roster's directories, and keeps what they already hold. If the pods directory is
// missing, the pods' entries have been lost, and Create also removes the node state. [Roster.NodeState]
// then fails, which tells the daemon to rebuild the roster from the running containers.
func (r Roster) Create() error {
	if _, err := os.Stat(r.podsDir()); err != nil {
		if err := safefile.Remove(r.NodeFile()); err != nil {
			return err
		}
	}
	var errs error
	for _, dir := range []string{r.claimsDir(), r.grantsDir(), r.RefusalsDir(), r.podsDir()} {
		errs = errors.Join(errs, os.MkdirAll(dir, 0o700))
	}
	// The other directories cannot be tidied, because a hook may be writing to them.
	return errors.Join(errs, safefile.Tidy(r.dir), safefile.Tidy(r.grantsDir()))
}

// NodeState returns what [Roster.SetNodeState] last stored, or an error if no node state is stored.
func (r Roster) NodeState() (desired.NodeState, error) { return load[desired.NodeState](r.NodeFile()) }

// SetNodeState stores the state of the node, for the hook and for later syncs to use.
func (r Roster) SetNodeState(node desired.NodeState) error { return store(r.NodeFile(), node) }

// MemoryLows returns what [Roster.SetMemoryLows] last stored, or an error if nothing is stored.
func (r Roster) MemoryLows() (map[string]int64, error) { return load[map[string]int64](r.lowsFile()) }

// SetMemoryLows stores the memory.low that the daemon has set, by cgroup path, so that the next daemon can tell those
// values from an administrator's.
func (r Roster) SetMemoryLows(lows map[string]int64) error { return store(r.lowsFile(), lows) }

func (r Roster) lowsFile() string { return filepath.Join(r.dir, "memory-low.json") }

// Overrides returns what [Roster.SetOverrides] last stored, or an error if nothing is stored.
func (r Roster) Overrides() (desired.Overrides, error) {
	return load[desired.Overrides](r.overridesFile())
}

// SetOverrides stores which settings of the host the daemon has changed, so that any later daemon can restore them.
func (r Roster) SetOverrides(overrides desired.Overrides) error {
	return store(r.overridesFile(), overrides)
}

func (r Roster) overridesFile() string { return filepath.Join(r.dir, "tuning.json") }

// AddClaim lists a claim in the roster as prepared, so that containers can start with the given grants. If the claim
// is already listed, its owner stays the same.
func (r Roster) AddClaim(uid string, grants grant.Set) error {
	if err := store(fileOf(r.grantsDir(), uid), grants); err != nil {
		return err
	}
	file, err := os.OpenFile(r.claimFile(uid), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// RemoveClaim removes a claim from the roster, so that no container can start with the claim. It
// succeeds if the claim is not listed.
func (r Roster) RemoveClaim(uid string) error {
	if err := safefile.Remove(r.claimFile(uid)); err != nil {
		return err
	}
	return errors.Join(safefile.Remove(fileOf(r.grantsDir(), uid)), r.RemoveRefusal(uid))
}

// IsCurrent reports whether a grant is one of those that its claim was last prepared with. A claim that is allocated
// again keeps its UID, so the runtime may still have a CDI spec with the grants of an earlier allocation. Any grant
// is current if the roster does not list the claim's grants, as when an earlier release prepared the claim.
func (r Roster) IsCurrent(g grant.Grant) (bool, error) {
	current, err := load[grant.Set](fileOf(r.grantsDir(), g.Claim.UID))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return slices.ContainsFunc(current, g.Equal), err
}

// Owner returns the UID of the pod that last became the claim's owner, or "" if none has. That pod
// may have ended. The error is [ErrNotPrepared] if the roster does not list the claim.
func (r Roster) Owner(claimUID string) (string, error) {
	data, err := os.ReadFile(r.claimFile(claimUID))
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrNotPrepared
	}
	return string(data), err
}

// SetOwner records a pod as the owner of a claim, and adds the claim to the roster if it is
// missing. The caller holds the roster's lock.
func (r Roster) SetOwner(claimUID, podUID string) error {
	return safefile.Write(r.claimFile(claimUID), []byte(podUID), 0o600)
}

// NodeFile returns the path of the file that holds the node state.
func (r Roster) NodeFile() string { return filepath.Join(r.dir, "node.json") }

func (r Roster) claimsDir() string { return filepath.Join(r.dir, "claims") }

func (r Roster) grantsDir() string { return filepath.Join(r.dir, "grants") }

func (r Roster) claimFile(uid string) string {
	return filepath.Join(r.claimsDir(), filepath.Base(uid))
}

// fileOf returns the path of the JSON file that a directory of the roster has for a UID.
func fileOf(dir, uid string) string { return filepath.Join(dir, filepath.Base(uid)+".json") }

// uidsIn returns the UIDs for which a directory of the roster has a JSON file.
func uidsIn(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	var uids []string
	for _, file := range files {
		// Skip hidden files, which are writes in progress.
		if uid, ok := strings.CutSuffix(file.Name(), ".json"); ok && !strings.HasPrefix(uid, ".") {
			uids = append(uids, uid)
		}
	}
	return uids, err
}

// versioned wraps the content of each JSON file in the roster with its format version.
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
		err = fmt.Errorf("%s has version %d, and this release reads up to %d; install the newer release again",
			path, file.Version, version)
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
	return safefile.Write(path, data, 0o600)
}
