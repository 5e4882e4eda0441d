package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
)

// completer is the name by which kubectl asks the plugin for completions.
var completer = tar.Header{Typeflag: tar.TypeSymlink, Name: "kubectl_complete-numa", Linkname: plugin, Mode: 0o777}

// archive returns a flat tar.gz of the files and the completer. The same files give the same bytes.
func archive(executables, documents files) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	w := tar.NewWriter(compressed)
	err := errors.Join(add(w, executables, 0o755), w.WriteHeader(&completer), add(w, documents, 0o644), w.Close(), compressed.Close())
	return out.Bytes(), err
}

func add(w *tar.Writer, contents files, mode int64) error {
	for _, file := range contents.names() {
		if err := w.WriteHeader(&tar.Header{Name: file, Mode: mode, Size: int64(len(contents[file]))}); err != nil {
			return err
		}
		if _, err := w.Write(contents[file]); err != nil {
			return err
		}
	}
	return nil
}
