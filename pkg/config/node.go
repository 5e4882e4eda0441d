package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
)

// LoadNode reads and validates the NodeConfig in a YAML or JSON file. It returns the default NodeConfig if the path is
// "" or the file has no content. If it fails, it returns the default too, and an error that names the file.
func LoadNode(path string) (v1alpha1.NodeConfig, error) {
	data, err := ReadFile(path)
	if err != nil {
		return v1alpha1.DefaultNodeConfig(), err
	}
	cfg, err := DecodeNode(data)
	if err != nil {
		return cfg, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// ReadFile returns the text of a NodeConfig file, or nil for an empty path. It reads at most [MaxSize]+1 bytes, which
// is enough for [DecodeNode] to see that a file is too large.
func ReadFile(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read node config: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, fmt.Errorf("read node config: %w", err)
	}
	return data, nil
}

// DecodeNode decodes and validates a NodeConfig in YAML or JSON. It returns the default NodeConfig if data is empty or
// has only comments, and also whenever it returns an error.
func DecodeNode(data []byte) (v1alpha1.NodeConfig, error) {
	cfg := v1alpha1.DefaultNodeConfig()
	root, err := parse(data)
	if err == nil {
		err = cmp.Or(decodeKind(decoder, root, v1alpha1.NodeConfigKind, false, &cfg), checkRequired(root), cfg.Validate())
	}
	if err != nil {
		return v1alpha1.DefaultNodeConfig(), err
	}
	return cfg, nil
}

// requiredFields says which fields every item of a NodeConfig's lists must have. They are checked in the YAML, because
// after decoding a missing field looks the same as one that is zero.
var requiredFields = []struct {
	list   string
	fields []string
	advice string
}{
	{"hugepages", []string{"size", "pages"}, "; write a pool such as {size: 2Mi, pages: 512}"},
	{"pools", []string{"name", "cpusPerNUMANode"}, "; write a pool such as {name: web, cpusPerNUMANode: 2}"},
	{"roles", []string{"name", "numaNodes"}, `; write a role such as {name: storage, numaNodes: "0-1"}`},
	{"nodeAgents", []string{"namespace"},
		", and anybody can give a pod labels; write a rule such as {namespace: monitoring}"},
}

// checkRequired returns an error for the first list item of a NodeConfig, such as a pool, that lacks one of its
// [requiredFields]. It ignores other faults of the YAML, because decoding reports them.
func checkRequired(root decode.Value) error {
	for _, required := range requiredFields {
		list, _ := root.Get(required.list)
		if list.IsNull() {
			continue
		}
		items, _ := list.Items()
		for _, item := range items {
			for _, name := range required.fields {
				if field, _ := item.Get(name); field.IsNull() {
					return item.Errorf("%s is missing%s", strings.Join(required.fields, " or "), required.advice)
				}
			}
		}
	}
	return nil
}
