package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
)

// MaxSize is the maximum number of bytes that the text of a NodeConfig or ClaimConfig may have.
const MaxSize = 256 << 10

var decoder = decode.Decoder{SkipNullEntries: true, Rule: readValue, KeyRule: readKey}

// parse parses the text of a config, which may have at most one YAML document. If it has none, or only "{}", the result
// is null.
func parse(data []byte) (decode.Value, error) {
	roots, err := decode.Parse(data, MaxSize)
	switch {
	case len(roots) > 1:
		return decode.Value{}, roots[1].Errorf("a second document starts here; keep only one")
	case len(roots) == 0, roots[0].Node.Kind == yaml.MappingNode && len(roots[0].Node.Content) == 0:
		return decode.Value{}, err
	}
	trimSpace(roots[0].Node)
	return roots[0], nil
}

// trimSpace removes the white space around every key and value in a YAML tree. Such space means nothing in a config,
// even inside quotes.
func trimSpace(node *yaml.Node) {
	node.Value = strings.TrimSpace(node.Value)
	for _, child := range node.Content {
		trimSpace(child)
	}
}

// decodeKind decodes a YAML document into cfg, and checks that the document has this driver's apiVersion and the given
// kind. If "implied" is true, a document that has neither apiVersion nor kind is accepted too.
func decodeKind(d decode.Decoder, root decode.Value, kind string, implied bool, cfg any) error {
	foundKind, err := root.Get("kind")
	if err != nil || root.IsNull() {
		return err
	}
	foundVersion, _ := root.Get("apiVersion") // Get cannot fail: it has just read the same mapping.
	// Check the kind before decoding. A document of another kind would give many errors about unknown fields, which would
	// hide the real mistake.
	if !foundKind.IsNull() && foundKind.Node.Value != kind {
		return foundKind.Mismatch(kind)
	}
	if err := d.Decode(root, cfg); err != nil {
		return err
	}
	leftOut := implied && foundKind.IsNull() && foundVersion.IsNull()
	if !leftOut && (foundKind.IsNull() || foundVersion.IsNull()) {
		return root.Errorf(`apiVersion or kind is missing; start with "apiVersion: %s" and "kind: %s"`,
			v1alpha1.APIVersion, kind)
	}
	return nil
}
