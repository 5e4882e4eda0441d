package convert

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// maxNUMANodes is the maximum number of NUMA nodes that a converted pod may ask to span. The claim has one group of
// requests, called a part, for each of those NUMA nodes. The scheduler's allocator tries every order of the parts
// before it rejects a node, so this limit keeps scheduling fast.
const maxNUMANodes = 8

// maxAligned is the maximum number of names in the annotation [v1alpha1.AnnotationAlignWith].
const maxAligned = 16

// Annotations lists the pod annotations with which a pod's author configures the conversion.
var Annotations = []string{
	v1alpha1.AnnotationMaxNUMANodes, v1alpha1.AnnotationClass, v1alpha1.AnnotationConfig, v1alpha1.AnnotationAlignWith,
}

// settings are the choices that a pod's author has made about its conversion, through the pod's [Annotations].
type settings struct {
	// numaNodes is the maximum number of NUMA nodes that the pod may span. The claim is cut into that many parts of nearly
	// equal size.
	numaNodes int
	// cpuClass is the DeviceClass of the claim's requests that have CPUs.
	cpuClass string
	// memoryClass is the DeviceClass of the claim's requests that have only memory or hugepages.
	memoryClass string
	config      v1alpha1.ClaimConfig
	// alignedClaims names the pod's other claims whose devices must be on the pod's NUMA node, and alignedResources
	// the device plugins' resources. Both are sorted.
	alignedClaims, alignedResources []string
}

func settingsOf(annotations map[string]string) (settings, error) {
	s := settings{numaNodes: 1, cpuClass: deviceclass.Dedicated, memoryClass: deviceclass.Dedicated}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if err := s.set(name, annotations[name]); err != nil {
			return s, fmt.Errorf("annotation %.80s: %w", name, err)
		}
	}
	if s.numaNodes > 1 && len(s.alignedClaims)+len(s.alignedResources) > 0 {
		return s, fmt.Errorf("annotation %s puts the pod on one NUMA node; remove it or %s, or write the claim by hand",
			v1alpha1.AnnotationAlignWith, v1alpha1.AnnotationMaxNUMANodes)
	}
	return s, nil
}

func (s *settings) set(name, value string) (err error) {
	switch name {
	case v1alpha1.AnnotationMaxNUMANodes:
		s.numaNodes, err = strconv.Atoi(strings.TrimSpace(value))
		if err != nil || s.numaNodes < 1 || s.numaNodes > maxNUMANodes {
			return fmt.Errorf("found %.40q; write a number from 1 to %d", value, maxNUMANodes)
		}
	case v1alpha1.AnnotationClass:
		return s.setClass(strings.TrimSpace(value))
	case v1alpha1.AnnotationConfig:
		s.config, err = config.DecodeAnnotation(value)
	case v1alpha1.AnnotationAlignWith:
		return s.setAlignWith(value)
	case v1alpha1.AnnotationOriginalResources, v1alpha1.AnnotationOriginalClaims:
	case v1alpha1.LabelAlign:
		return fmt.Errorf("%s is a label; move it to metadata.labels", name)
	default:
		if !strings.HasPrefix(name, v1alpha1.DriverName+"/") {
			return nil
		}
		if meant, ok := decode.Closest(name, Annotations); ok {
			return fmt.Errorf("unknown; did you mean %s?", meant)
		}
		return fmt.Errorf("unknown; the driver's annotations are %s", strings.Join(Annotations, ", "))
	}
	return err
}

func (s *settings) setAlignWith(list string) error {
	const advice = "write the names of the pod's claims or of device plugins' resources, as in \"gpu, example.com/nic\""
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 || len(names) > maxAligned {
		return fmt.Errorf("found %d names, and there must be from 1 to %d; %s", len(names), maxAligned, advice)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch {
		case len(validation.IsDNS1123Subdomain(name)) == 0:
			s.alignedClaims = append(s.alignedClaims, name)
		case strings.Contains(name, "/") && len(validation.IsQualifiedName(name)) == 0:
			s.alignedResources = append(s.alignedResources, name)
		default:
			return fmt.Errorf("found %.80q; %s", name, advice)
		}
	}
	return nil
}

func (s *settings) setClass(class string) error {
	if len(validation.IsDNS1123Subdomain(class)) > 0 {
		return fmt.Errorf("%.80q cannot name a DeviceClass; write one such as %s", class, deviceclass.L3)
	}
	if class == deviceclass.FarMemory {
		return fmt.Errorf("%s has no CPUs; name another class, or write the claim by hand", class)
	}
	s.cpuClass = class
	// Request memory from the given class only if it is the class of a role, or an admin's own class. Otherwise keep the
	// default class for memory, because the devices of a pool, or of a tier such as l3, have no memory.
	if _, isRole := deviceclass.RoleOf(class); isRole || !deviceclass.InDomain(class) {
		s.memoryClass = class
	}
	return nil
}
