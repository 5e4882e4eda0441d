package manifest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/config"
)

func TestConfigsAndManifestsAcceptTheSameSpellings(t *testing.T) {
	for name, fields := range map[string]string{
		"plain":                         "{memory: 2Gi}",
		"a merge":                       "{<<: {memory: 2Gi}}",
		"a merge that is overridden":    "{<<: {memory: 1Gi}, memory: 2Gi}",
		"several merges":                "{<<: [{memory: 2Gi}, {memory: 1Gi}]}",
		"a space before the unit":       "{memory: 2 Gi}",
		"a space and quotes in a merge": `{<<: {memory: "2 Gi"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			node, err := config.DecodeNode([]byte("apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\nreserved: " + fields))
			if err != nil || node.Reserved.Memory.String() != "2Gi" {
				t.Errorf("NodeConfig: got %v, %v", node.Reserved.Memory, err)
			}
			claim, err := config.DecodeAnnotation("containerLimits: {app: " + fields + "}")
			if got := claim.ContainerLimits["app"].Memory; err != nil || got.String() != "2Gi" {
				t.Errorf("ClaimConfig: got %v, %v", got, err)
			}

			objects, err := Read("file", strings.NewReader(edited("{cpu: 4, memory: 1Gi}", fields)))
			if err != nil {
				t.Fatal(err)
			}
			// The API server accepts no space before a unit, so the written object must not have one.
			var out bytes.Buffer
			converted, err := Convert(objects, Options{})
			if err == nil {
				err = WriteJSON(&out, converted.Objects)
			}
			if err != nil || !strings.Contains(out.String(), `"memory": "2Gi"`) {
				t.Errorf("manifest: got %s, %v", &out, err)
			}
		})
	}
}
