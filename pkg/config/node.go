package config

import (
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// LoadNode reads and validates a NodeConfig. An empty path, or a file without a
// document, gives the defaults. So does an error, which names the file.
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

// ReadFile returns the text of a NodeConfig, and none for an empty path. Of a
// file that is too large it reads just enough for [DecodeNode] to refuse it.
func ReadFile(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read node config: %w", err)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, fmt.Errorf("read node config: %w", err)
	}
	return data, nil
}

// DecodeNode decodes and validates a NodeConfig. Text without a document gives
// the defaults. So does an error.
func DecodeNode(data []byte) (v1alpha1.NodeConfig, error) {
	cfg := v1alpha1.DefaultNodeConfig()
	root, err := parse(data)
	if err != nil || root.isNull() || root.isEmptyMapping() {
		return cfg, err
	}
	err = root.kind(v1alpha1.NodeConfigKind, fields{
		"reserved":               into(&cfg.Reserved, decodeReserved),
		"strictReservation":      into(&cfg.StrictReservation, value.boolean),
		"wholeCores":             into(&cfg.WholeCores, value.boolean),
		"l3Devices":              into(&cfg.L3Devices, value.boolean),
		"nodeAllocatableMapping": into(&cfg.NodeAllocatableMapping, value.boolean),
		"farMemory":              into(&cfg.FarMemory, decodeFarMemory),
		"hugepages":              into(&cfg.Hugepages, listOf(decodePool)),
		"pools":                  into(&cfg.Pools, listOf(decodeCPUPool)),
		"reclaimed":              into(&cfg.Reclaimed, value.boolean),
		"roles":                  into(&cfg.Roles, listOf(decodeRole)),
		"protectMemory":          into(&cfg.ProtectMemory, value.boolean),
		"nodeAgents":             into(&cfg.NodeAgents, listOf(decodeNodeAgent)),
	})
	if err == nil {
		err = cfg.Validate()
	}
	if err != nil {
		return v1alpha1.DefaultNodeConfig(), err
	}
	return cfg, nil
}

func decodeReserved(v value) (reserved v1alpha1.Reserved, err error) {
	hugepages := func(v value) (v1alpha1.HugepageAmounts, error) { return perPageSize(value.memory)(v) }
	err = v.object(fields{
		"cpus": into(&reserved.CPUs, value.ids),
		"memory": func(v value) error {
			if v.node.Kind == yaml.MappingNode {
				return v.errorf("found a mapping; write one amount such as 2Gi, and those of single NUMA nodes under memoryPerNUMANode")
			}
			amount, err := v.memory()
			reserved.Memory = &amount
			return err
		},
		"memoryPerNUMANode":    into(&reserved.MemoryPerNUMANode, perNUMANode(value.memory)),
		"hugepages":            into(&reserved.Hugepages, hugepages),
		"hugepagesPerNUMANode": into(&reserved.HugepagesPerNUMANode, perNUMANode(hugepages)),
	})
	return reserved, err
}

func decodeFarMemory(v value) (far v1alpha1.FarMemory, err error) {
	err = v.object(fields{"numaNodes": into(&far.NUMANodes, value.ids)})
	return far, err
}

func decodePool(v value) (pool v1alpha1.HugepagePool, err error) {
	err = v.object(fields{
		"size":      into(&pool.Size, value.pageSize),
		"pages":     into(&pool.Pages, value.count),
		"numaNodes": into(&pool.NUMANodes, value.ids),
	})
	if err == nil && (v.field("size").isNull() || v.field("pages").isNull()) {
		err = v.errorf("size or pages is missing; write a pool such as {size: 2Mi, pages: 512}")
	}
	return pool, err
}
