package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// Damage describes a file in the ledger's directory that holds no usable record. Err says what is wrong with the file.
type Damage struct {
	Path string
	Err  error
}

// Read returns the records in dir, and a list of the files that are damaged. It changes nothing, so it can be used
// while the daemon runs. A directory that does not exist has no records. The error wraps [ErrNewer] if a later release
// wrote any of the files.
func Read(dir string) ([]*placement.Record, []Damage, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	var records []*placement.Record
	var damaged []Damage
	var held mask.Set
	for _, entry := range entries {
		uid, isRecord := strings.CutSuffix(entry.Name(), ".json")
		if !isRecord {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch record, err := readRecord(path, uid, held); {
		case err == nil:
			records, held = append(records, record), held.Union(record.CPUs())
		case errors.Is(err, ErrNewer):
			return nil, nil, fmt.Errorf("read ledger record %s: %w", path, err)
		case !errors.Is(err, fs.ErrNotExist):
			damaged = append(damaged, Damage{Path: path, Err: err})
		}
	}
	return records, damaged, nil
}

// readRecord reads the record in the file at path. It fails if the record belongs to a claim with another UID, or has
// any of the given held CPUs.
func readRecord(path, uid string, held mask.Set) (*placement.Record, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	record, err := decode(data)
	switch {
	case err != nil:
		return nil, err
	case record.UID != uid:
		return nil, fmt.Errorf("it is the record of claim %s", record.UID)
	case record.CPUs().Overlaps(held):
		return nil, fmt.Errorf("another record has its CPUs %s", record.CPUs().Intersect(held))
	}
	return record, nil
}

// Open loads the ledger in dir, and creates dir if need be. It renames each damaged file, so that the file is kept for
// inspection but not read again, and returns the damaged files under their new names.
//
// The CPUs of a damaged record look free, although containers may be running on them. The caller must therefore
// recover the claims of damaged records before it places any new claim.
func Open(dir string) (*Ledger, []Damage, error) {
	records, damaged, err := Read(dir)
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), safefile.Tidy(dir)); err != nil {
		return nil, nil, err
	}
	for i, damage := range damaged {
		damaged[i].Path += ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
		if err := os.Rename(damage.Path, damaged[i].Path); err != nil {
			return nil, nil, fmt.Errorf("set a damaged record aside: %w", err)
		}
	}
	l := &Ledger{dir: dir, records: map[string]*placement.Record{}}
	for _, record := range records {
		l.insert(record)
	}
	return l, damaged, nil
}
