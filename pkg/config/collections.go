package config

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/dranuma/dranuma/pkg/mask"
)

// decoder turns a value into a T.
type decoder[T any] func(value) (T, error)

// into returns the decoder of a field that is stored in target.
func into[T any](target *T, decode decoder[T]) func(value) error {
	return func(v value) (err error) {
		*target, err = decode(v)
		return err
	}
}

// optional decodes a field whose absence differs from its zero value.
func optional[T any](decode decoder[T]) decoder[*T] {
	return func(v value) (*T, error) {
		item, err := decode(v)
		return &item, err
	}
}

// listOf decodes a YAML list, and stops at its first bad item.
func listOf[T any](decode decoder[T]) decoder[[]T] {
	return func(v value) ([]T, error) {
		if v.node.Kind != yaml.SequenceNode {
			return nil, v.errorf(`found %s; write a list, with "- " before each item`, v.describe())
		}
		var items []T
		for i, node := range v.node.Content {
			item, err := decode(newValue(node, fmt.Sprintf("%s[%d]", v.path, i)))
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
}

// perNUMANode decodes a mapping whose keys are ids of NUMA nodes.
func perNUMANode[T any](decode decoder[T]) decoder[map[int]T] {
	return mapOf("NUMA node", value.numaNode, decode)
}

// perPageSize decodes a mapping whose keys are page sizes.
func perPageSize[T any](decode decoder[T]) decoder[map[string]T] {
	return mapOf("page size", value.pageSize, decode)
}

// mapOf refuses two spellings of one key. A null entry counts as unset.
func mapOf[K comparable, T any](noun string, decodeKey decoder[K], decode decoder[T]) decoder[map[K]T] {
	return func(v value) (map[K]T, error) {
		items := map[K]T{}
		return items, v.entries(func(_ string, key, item value) error {
			k, err := decodeKey(key)
			if err != nil || item.isNull() {
				return err
			}
			if _, seen := items[k]; seen {
				return key.errorf("%s %v is listed twice; keep only one", noun, k)
			}
			items[k], err = decode(item)
			return err
		})
	}
}

func (v value) numaNode() (int, error) {
	text, err := v.text("0")
	if err != nil {
		return 0, err
	}
	id, err := strconv.Atoi(text)
	if err != nil || id < 0 || id >= mask.Limit {
		return 0, v.errorf("%.40q is not the id of a NUMA node; write a number such as 0", text)
	}
	return id, nil
}
