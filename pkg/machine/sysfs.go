package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// dir is the path of a directory in sysfs or procfs. The errors of its methods name the file, and
// match [fs.ErrNotExist] if the file is missing.
type dir string

func (d dir) sub(format string, args ...any) dir {
	return dir(d.path(fmt.Sprintf(format, args...)))
}

func (d dir) path(name string) string { return filepath.Join(string(d), name) }

func (d dir) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return err == nil
}

func (d dir) text(name string) (string, error) {
	text, err := kernelfile.Read(d.path(name))
	// Trim NULs as well as white space, because some kernels end a file with a NUL.
	return strings.Trim(text, " \t\r\n\x00"), err
}

func parseFile[T any](d dir, name string, parse func(string) (T, error)) (T, error) {
	var value T
	text, err := d.text(name)
	if err != nil {
		return value, err
	}
	if value, err = parse(text); err != nil {
		return value, fmt.Errorf("parse %s: %w", d.path(name), err)
	}
	return value, nil
}

func (d dir) number(name string) (int, error) { return parseFile(d, name, parseNumber) }

func (d dir) list(name string) (mask.Set, error) { return parseFile(d, name, mask.Parse) }

// cpus reads a set of CPUs from the file listName, which has a list such as "0-3,8". On kernels that
// lack that file, it reads the hexadecimal mask in the file hexName.
func (d dir) cpus(listName, hexName string) (mask.Set, error) {
	set, err := d.list(listName)
	if missing(err) {
		return parseFile(d, hexName, mask.ParseHex)
	}
	return set, err
}

// numbered returns, in ascending order, each number N for which the directory has an entry named
// prefix+N+suffix. A missing directory has no entries.
func (d dir) numbered(prefix, suffix string) ([]int, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, optional(err)
	}
	var numbers []int
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), prefix), suffix)
		if n, err := parseNumber(digits); err == nil && n >= 0 && entry.Name() == prefix+strconv.Itoa(n)+suffix {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

// ids returns the numbers of the entries named prefix+N, such as "cpu3" or "node1".
func (d dir) ids(prefix string) (mask.Set, error) {
	numbers, err := d.numbered(prefix, "")
	if err != nil {
		return mask.Set{}, err
	}
	if n := len(numbers); n > 0 && numbers[n-1] >= mask.Limit {
		entry := d.sub("%s%d", prefix, numbers[n-1])
		return mask.Set{}, fmt.Errorf("%s: ids above %d are not supported", entry, mask.Limit-1)
	}
	return mask.Of(numbers...), nil
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// optional returns err, or nil if err only says that a file is missing.
func optional(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

func parseNumber(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return int(n), nil
}

// parseMemTotal returns the MemTotal, in bytes, of /proc/meminfo or of a NUMA node's meminfo.
func parseMemTotal(text string) (int64, error) { return parseMeminfo(text, "MemTotal") }

// parseMeminfo returns the named amount of a meminfo file, in bytes.
func parseMeminfo(text, name string) (int64, error) {
	_, rest, _ := strings.Cut(text, name+":")
	digits, _, _ := strings.Cut(rest, "kB")
	kB, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 40)
	if err != nil {
		return 0, fmt.Errorf(`no line such as "%s: 1024 kB"`, name)
	}
	return int64(kB) << 10, nil
}
