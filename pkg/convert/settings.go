package convert

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/document"
	"github.com/dranuma/dranuma/pkg/spelling"
)

// maxNUMANodes bounds the search of the scheduler's allocator, which tries every
// order of a pod's parts before it gives a machine up.
const maxNUMANodes = 8

var annotationNames = []string{v1alpha1.AnnotationMaxNUMANodes, v1alpha1.AnnotationClass, v1alpha1.AnnotationConfig}

// settings are what a pod's annotations ask for.
type settings struct {
	numaNodes             int
	cpuClass, memoryClass string
	config                v1alpha1.ClaimConfig
}

func settingsOf(annotations map[string]string) (settings, error) {
	s := settings{numaNodes: 1, cpuClass: v1alpha1.DriverName, memoryClass: v1alpha1.DriverName}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if err := s.set(name, annotations[name]); err != nil {
			return s, fmt.Errorf("annotation %.80s: %w", name, err)
		}
	}
	return s, nil
}

func (s *settings) set(name, value string) (err error) {
	switch name {
	case v1alpha1.AnnotationMaxNUMANodes:
		if s.numaNodes, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || s.numaNodes < 1 || s.numaNodes > maxNUMANodes {
			return fmt.Errorf("found %.40q; write a number from 1 to %d", value, maxNUMANodes)
		}
	case v1alpha1.AnnotationClass:
		return s.setClass(strings.TrimSpace(value))
	case v1alpha1.AnnotationConfig:
		s.config, err = config.DecodeClaim(withKind([]byte(value)))
	case v1alpha1.AnnotationOriginalResources:
	case v1alpha1.LabelAlign:
		return fmt.Errorf("%s is a label; move it to metadata.labels", name)
	default:
		if !strings.HasPrefix(name, v1alpha1.DriverName+"/") {
			return nil
		}
		if meant, ok := spelling.Closest(name, annotationNames); ok {
			return fmt.Errorf("unknown; did you mean %s?", meant)
		}
		return fmt.Errorf("unknown; the driver's annotations are %s", strings.Join(annotationNames, ", "))
	}
	return err
}

func (s *settings) setClass(class string) error {
	switch {
	case len(validation.IsDNS1123Subdomain(class)) > 0:
		return fmt.Errorf("%.80q cannot name a DeviceClass; write one such as l3.%s", class, v1alpha1.DriverName)
	case class == string(v1alpha1.TierFarMemory)+"."+v1alpha1.DriverName:
		return fmt.Errorf("%s has no CPUs; name another class, or write the claim by hand", class)
	case !isTierClass(class):
		s.memoryClass = class
	}
	s.cpuClass = class
	return nil
}

// isTierClass reports whether a class is one of the driver's that have CPUs only.
func isTierClass(class string) bool {
	return strings.HasSuffix(class, "."+v1alpha1.DriverName) && !strings.HasSuffix(class, ".role."+v1alpha1.DriverName)
}

// withKind adds apiVersion and kind to a config that has neither, since the
// annotation's name implies them. Faults are left for the decoder to report.
func withKind(data []byte) []byte {
	roots, err := document.Parse(data)
	if err != nil || len(roots) != 1 || roots[0].Kind != yaml.MappingNode {
		return data
	}
	root := roots[0]
	if slices.ContainsFunc(root.Content, func(n *yaml.Node) bool { return n.Value == "apiVersion" || n.Value == "kind" }) {
		return data
	}
	for _, text := range []string{"apiVersion", v1alpha1.APIVersion, "kind", v1alpha1.ClaimConfigKind} {
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: text})
	}
	if completed, err := yaml.Marshal(root); err == nil {
		return completed
	}
	return data
}
