package inventory

import (
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/config"
)

// group gives the nodes with some labels a config of their own.
type group struct {
	NodeSelector labels.Set `json:"nodeSelector"`
	// Config is the name of a file in the same directory as the list of groups.
	Config string `json:"config"`
}

func readGroups(path string) ([]group, error) {
	text, err := config.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var groups []group
	if err := yaml.UnmarshalStrict(text, &groups); err != nil {
		return nil, fmt.Errorf("%s is not a list of nodeSelector and config: %w", path, err)
	}
	for i := range groups {
		groups[i].Config = filepath.Join(filepath.Dir(path), filepath.Base(groups[i].Config))
	}
	return groups, nil
}

// configOf returns the config file of the first group that a node is in, or "".
func configOf(groups []group, nodeLabels labels.Set) string {
	for _, g := range groups {
		if labels.SelectorFromValidatedSet(g.NodeSelector).Matches(nodeLabels) {
			return g.Config
		}
	}
	return ""
}
