package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
)

// LoadNode reads and validates a NodeConfig. An empty path, or a file without a
// document, gives the defaults. So does an error, which names the file.
func LoadNode(path string) (v1alpha1.NodeConfig, error) {
	if path == "" {
		return v1alpha1.DefaultNodeConfig(), nil
	}
	data, err := readBounded(path)
	if err != nil {
		return v1alpha1.DefaultNodeConfig(), fmt.Errorf("read node config: %w", err)
	}
	cfg, err := decodeNode(data)
	if err != nil {
		return v1alpha1.DefaultNodeConfig(), fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

// readBounded reads just enough for parse to see that a file is too large.
func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	return data, errors.Join(err, f.Close())
}

func decodeNode(data []byte) (v1alpha1.NodeConfig, error) {
	cfg := v1alpha1.DefaultNodeConfig()
	root, err := parse(data)
	if err != nil || root.isNull() || root.isEmptyMapping() {
		return cfg, err
	}
	if err := root.kind(v1alpha1.NodeConfigKind, fields{
		"reserved": func(v value) error { return decodeReserved(v, &cfg.Reserved) },
	}); err != nil {
		return cfg, err
	}
	return cfg, cfg.Validate()
}

func decodeReserved(v value, reserved *v1alpha1.Reserved) error {
	return v.object(fields{
		"cpus": func(v value) error {
			cpus, err := v.cpus()
			reserved.CPUs = cpus.String()
			return err
		},
		"memory": func(v value) error {
			if v.node.Kind == yaml.MappingNode {
				return v.errorf("found a mapping; write one amount such as 2Gi, and those of single NUMA nodes under memoryPerNUMANode")
			}
			amount, err := v.memory()
			reserved.Memory = &amount
			return err
		},
		"memoryPerNUMANode": func(v value) (err error) {
			reserved.MemoryPerNUMANode, err = decodeMemoryPerNode(v)
			return err
		},
	})
}

func decodeMemoryPerNode(v value) (map[int]resource.Quantity, error) {
	amounts := map[int]resource.Quantity{}
	return amounts, v.entries(func(name string, key, item value) error {
		id, err := strconv.Atoi(name)
		if err != nil || id < 0 || id >= mask.Limit {
			return key.errorf(`%.40q is not the id of a NUMA node; write an entry such as "0: 2Gi"`, name)
		}
		if _, seen := amounts[id]; seen {
			return key.errorf("NUMA node %d is listed twice; keep only one", id)
		}
		amounts[id], err = item.memory()
		return err
	})
}
