package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits of a file once its aliases are expanded.
const (
	maxDepth        = 100
	maxValues       = 1_000_000
	maxExpandedSize = 4 * maxSize
)

// checkLimits bounds the work of every later walk over the documents, and so
// refuses aliases that form a cycle or multiply.
func checkLimits(roots []*yaml.Node) error {
	var values, size int
	var walk func(nodes []*yaml.Node, depth int) error
	walk = func(nodes []*yaml.Node, depth int) error {
		for _, node := range nodes {
			v := newValue(node, "")
			values, size = values+1, size+len(v.node.Value)
			switch {
			case depth > maxDepth:
				return v.errorf("nested more deeply than the limit of %d levels; is this the right file?", maxDepth)
			case values > maxValues || size > maxExpandedSize:
				return fmt.Errorf("more than the limit of %d values or %d MiB once its aliases are expanded; split it", maxValues, maxExpandedSize>>20)
			}
			if err := walk(v.node.Content, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(roots, 1)
}
