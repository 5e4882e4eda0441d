package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Damage is a file that holds no usable record.
type Damage struct {
	Path string
	Err  error
}

// Read returns the records in dir and the files that are damaged, and changes
// nothing. It fails with [ErrNewer] if a later release wrote any of them.
func Read(dir string) ([]*Claim, []Damage, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	var claims []*Claim
	var damaged []Damage
	var held mask.Set
	for _, entry := range entries {
		uid, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch claim, err := readRecord(path, uid, held); {
		case err == nil:
			claims, held = append(claims, claim), held.Union(claim.CPUs())
		case errors.Is(err, ErrNewer):
			return nil, nil, fmt.Errorf("read ledger record %s: %w", path, err)
		case !errors.Is(err, fs.ErrNotExist):
			damaged = append(damaged, Damage{Path: path, Err: err})
		}
	}
	return claims, damaged, nil
}

func readRecord(path, uid string, held mask.Set) (*Claim, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	claim, err := Decode(data)
	switch {
	case err != nil:
		return nil, err
	case claim.UID != uid:
		return nil, fmt.Errorf("it is the record of claim %s", claim.UID)
	case claim.CPUs().Overlaps(held):
		return nil, fmt.Errorf("another record has its CPUs %s", claim.CPUs().Intersect(held))
	}
	return claim, nil
}

// Open loads the ledger in dir, which it creates if need be. It renames damaged
// files so that they are kept but not read again, and returns them by their new
// names. The caller must recover their claims before it adds any other.
func Open(dir string) (*Ledger, []Damage, error) {
	claims, damaged, err := Read(dir)
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), atomicfile.Tidy(dir)); err != nil {
		return nil, nil, err
	}
	for i, damage := range damaged {
		damaged[i].Path += ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
		if err := os.Rename(damage.Path, damaged[i].Path); err != nil {
			return nil, nil, fmt.Errorf("set a damaged record aside: %w", err)
		}
	}
	l := &Ledger{dir: dir, claims: map[string]*Claim{}}
	for _, claim := range claims {
		l.enter(claim)
	}
	return l, damaged, nil
}
