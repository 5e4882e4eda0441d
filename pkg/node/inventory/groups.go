package inventory

import (
	"bytes"
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/config"
)

// group is one node group, as the YAML file [Options.GroupsFile] lists it. It names the NodeConfig for
// the nodes that match its selector.
type group struct {
	NodeSelector labels.Set `json:"nodeSelector"`
	// Config is the name of the file with the node group's NodeConfig. That file is in the same
	// directory as the list of node groups.
	Config string `json:"config"`
}

// groupsFile holds the last valid text of [Options.GroupsFile] and its node groups. The file is read in every period,
// and parsed only when it has changed.
type groupsFile struct {
	text   []byte
	groups []group
}

// read returns the node groups that the YAML file at path lists, each with the full path of its NodeConfig. An empty
// path gives no node groups.
func (f *groupsFile) read(path string) ([]group, error) {
	text, err := config.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(text, f.text) {
		return f.groups, nil
	}
	var groups []group
	if len(text) > config.MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB; use fewer node groups", path, config.MaxSize>>10)
	}
	// Helm writes this file with the same YAML library, so Helm and the daemon agree on the meaning of values such as an
	// unquoted "yes".
	if err := yaml.UnmarshalStrict(text, &groups); err != nil {
		return nil, fmt.Errorf("%s is not a list of nodeSelector and config: %w", path, err)
	}
	for i := range groups {
		groups[i].Config = filepath.Join(filepath.Dir(path), filepath.Base(groups[i].Config))
	}
	f.text, f.groups = text, groups
	return groups, nil
}

// configOf returns the NodeConfig file of the first node group that matches a node's labels, or "" if none does.
func configOf(groups []group, nodeLabels labels.Set) string {
	for _, g := range groups {
		if labels.SelectorFromValidatedSet(g.NodeSelector).Matches(nodeLabels) {
			return g.Config
		}
	}
	return ""
}
