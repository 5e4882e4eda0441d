package kernelfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadAgreesWithReadFile(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{
		write(t, filepath.Join(dir, "empty"), ""), write(t, filepath.Join(dir, "long"), strings.Repeat("0-3,", 5000)),
		filepath.Join(dir, "missing"), dir,
	} {
		want, wantErr := os.ReadFile(path)
		got, err := Read(path)
		if got != string(want) || (err == nil) != (wantErr == nil) || err != nil && err.Error() != wantErr.Error() {
			t.Errorf("%s: got %d bytes and %v, want %d and %v", path, len(got), err, len(want), wantErr)
		}
	}
}

func TestReadRefusesAHugeFile(t *testing.T) {
	if _, err := Read(write(t, filepath.Join(t.TempDir(), "huge"), strings.Repeat("x", maxSize+1))); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("got %v", err)
	}
}

func TestTelltalesNoticeEachChangeOnce(t *testing.T) {
	dir := t.TempDir()
	a, b := write(t, filepath.Join(dir, "a"), "1"), write(t, filepath.Join(dir, "b"), "2")
	var telltales Telltales
	expect := func(when string, want bool, paths ...string) {
		t.Helper()
		if got := telltales.Changed(slices.Values(paths)); got != want {
			t.Errorf("%s: got %t", when, got)
		}
	}
	expect("at first, even with no files", true)
	expect("with more files", true, a, b)
	expect("in another order", false, b, a)
	expect("after the contents were swapped", true, write(t, a, "2"), write(t, b, "1"))
	expect("after that", false, a, b)
	if err := os.Remove(a); err != nil {
		t.Fatal(err)
	}
	expect("after a file has vanished", true, a, b)
}
