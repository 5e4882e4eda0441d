package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// booleans are the ways to write true and false in a config. The Helm chart's _helpers.tpl must accept the same words
// for true, because it reads the NodeConfig field "reclaimed" on its own.
var booleans = []string{"true", "yes", "on", "false", "no", "off"}

// readValue is the [decode.Rule] for NodeConfigs and ClaimConfigs. It checks the values that have a stricter form than
// their Go type, such as a string that must be a list of CPUs. It also rewrites some values in their standard spelling.
func readValue(v decode.Value, t reflect.Type) (any, error) {
	switch {
	case t.Kind() == reflect.Map && v.Field == "matchLabels":
		return nil, checkLabels(v)
	case t.Kind() == reflect.Struct && v.IsNull():
		return nil, v.Mismatch(`a mapping, with "name: value" on each line`)
	case t.Kind() == reflect.Slice && v.Node.Kind == yaml.SequenceNode && len(v.Node.Content) == 0:
		return json.RawMessage("null"), nil // An empty list gives a nil slice, which compares equal to an unset one.
	case t.Kind() == reflect.Map, t.Kind() == reflect.Slice:
		return nil, nil // The decoder calls the rule again for each element.
	case t.Kind() == reflect.Bool && !slices.Contains(booleans, strings.ToLower(strings.TrimSpace(v.Node.Value))):
		return nil, v.Mismatch("true or false")
	case t == decode.QuantityType:
		return amount(v)
	}
	switch v.Field {
	case "apiVersion":
		return oneOf(v, v1alpha1.APIVersion)
	case "threads":
		return oneOf(v, v1alpha1.ThreadsPack, v1alpha1.ThreadsSpread)
	case "memoryPolicy":
		return oneOf(v, v1alpha1.MemoryPolicyLocal, v1alpha1.MemoryPolicyInterleave)
	case "hugepagesSharing":
		return oneOf(v, v1alpha1.HugepagesSharingContainer, v1alpha1.HugepagesSharingPod)
	case "interrupts":
		return oneOf(v, v1alpha1.InterruptsMove, v1alpha1.InterruptsKeep)
	case "loadBalancing":
		return oneOf(v, v1alpha1.LoadBalancingDisabled, v1alpha1.LoadBalancingEnabled)
	case "cpuLimit":
		return oneOf(v, v1alpha1.CPULimitLift, v1alpha1.CPULimitKeep)
	case "numaPreference":
		return oneOf(v, v1alpha1.NUMAPreferencePack, v1alpha1.NUMAPreferenceSpread)
	case "unaccountedClaims":
		return oneOf(v, v1alpha1.UnaccountedClaimsWarn, v1alpha1.UnaccountedClaimsRefuse)
	case "wakeLatency":
		if _, err := time.ParseDuration(v.Amount()); err != nil {
			return nil, v.NotA("a time", "one with a unit, such as 20us, or 0s to forbid idle states")
		}
		return v.Amount(), nil
	case "name", "namespace", "group", "awayFrom":
		return dnsLabel(v)
	case "cpus", "numaNodes":
		return ids(v)
	case "size":
		return pageSize(v)
	case "pages":
		if n, ok := v.Int(); !ok || n < 0 {
			return nil, v.NotA("a count", "a whole number without a unit, such as 512")
		}
	// Refuse 0 for cpusPerNUMANode, maxCPUsPerNUMANode and overcommit here. After decoding, a 0 would look the same as a
	// field that is not set.
	case "cpusPerNUMANode", "maxCPUsPerNUMANode":
		if n, ok := v.Int(); !ok || n <= 0 {
			return nil, v.NotA("a number of CPUs", "a whole number from 1, such as 2")
		}
	case "overcommit":
		if n, ok := v.Float(); !ok || n <= 0 {
			return nil, v.NotA("a ratio", "a number from 1, such as 1.5")
		}
	}
	return nil, nil
}

// readKey is the KeyRule of the [decode.Decoder] for NodeConfigs and ClaimConfigs. It checks the map keys that are NUMA
// node ids, page sizes or container names, and returns them in their standard spelling.
func readKey(key decode.Value, t reflect.Type) (name, noun string, err error) {
	name = key.Node.Value
	switch {
	case t.Kind() == reflect.Struct:
	case t.Key().Kind() == reflect.Int:
		id, err := strconv.Atoi(name)
		if err != nil || id < 0 || id >= mask.Limit {
			return "", "", key.NotA("the id of a NUMA node", "a number such as 0")
		}
		return strconv.Itoa(id), "NUMA node", nil
	case strings.HasPrefix(key.Field, "hugepages"):
		name, err = pageSize(key)
		noun = "page size"
	case key.Field == "containerLimits":
		name, err = dnsLabel(key)
	}
	return name, noun, err
}

// checkLabels refuses an entry of matchLabels whose value is null. The decoder drops null entries from other maps, but
// dropping a label would make the selector match more pods than its author meant.
func checkLabels(v decode.Value) error {
	entries, err := v.Entries()
	for _, e := range entries {
		if e.Value.IsNull() {
			return e.Value.Errorf(`the label has no value; write one, or "" for the empty one`)
		}
	}
	return err
}

// amount is the part of [readValue] that checks the unit of a quantity. The field "cpu" must be an amount of CPU, and
// every other field an amount of bytes. If the quantity is not a whole number of bytes, amount returns the quantity
// rounded up, as a replacement for v. Otherwise it returns no replacement.
func amount(v decode.Value) (any, error) {
	// [decode.Value.Quantity] accepts some odd units because the API server writes them, such as "n" for CPUs or "m" for
	// bytes. A config is written by a person, so refuse those units as mistakes.
	switch isCPU := v.Field == "cpu"; {
	case isCPU && strings.ContainsAny(v.Amount(), "kun"):
		return nil, v.NotA("an amount of CPU", "one such as 500m or 2")
	case isCPU:
		_, err := v.Quantity(decode.CPUs)
		return nil, err
	}
	if v.Path == "reserved.memory" && v.Node.Kind == yaml.MappingNode {
		return nil, v.Mismatch("one amount such as 2Gi, and those of single NUMA nodes under memoryPerNUMANode")
	}
	bytes, err := v.Quantity(decode.Bytes)
	if err == nil && strings.HasSuffix(v.Amount(), "m") {
		return nil, v.NotA("an amount of memory", "one such as 512Mi or 2Gi")
	}
	if exact := bytes.RoundUp(0); !exact { // 1.1Gi is not a whole number of bytes.
		return bytes, err
	}
	return nil, err
}

func oneOf[T ~string](v decode.Value, words ...T) (T, error) {
	if word := T(v.Node.Value); slices.Contains(words, word) {
		return word, nil
	}
	choice := string(words[0])
	for _, word := range words[1:] {
		choice += " or " + string(word)
	}
	return "", v.Mismatch(choice)
}

// dnsLabel reads a name of the form that Kubernetes requires of containers and namespaces.
func dnsLabel(v decode.Value) (string, error) {
	if len(validation.IsDNS1123Label(v.Node.Value)) > 0 {
		return "", v.NotA("a name", "a short one, of lower-case letters, digits and inner hyphens")
	}
	return v.Node.Value, nil
}

// ids reads CPU or NUMA node ids, written in the kernel's list format, "0-3,8", or as a YAML list, [0-3, 8]. It returns
// them in the kernel's format.
func ids(v decode.Value) (string, error) {
	items, err := v.Items()
	if err != nil {
		items = []decode.Value{v}
	}
	var all mask.Set
	for _, item := range items {
		if item.Node.Kind != yaml.ScalarNode {
			return "", item.Mismatch(`a single value such as "0-3,8"`)
		}
		set, err := mask.Parse(item.Node.Value)
		if err != nil {
			return "", item.Errorf("%w", err)
		}
		all = all.Union(set)
	}
	return all.String(), nil
}

// pageSize reads a page size such as "2048 Ki", and returns it in Kubernetes' spelling, "2Mi".
func pageSize(v decode.Value) (string, error) {
	size, err := hugepage.ParseSize(v.Amount())
	if err != nil {
		return "", v.NotA("a page size", "one such as 2Mi or 1Gi")
	}
	return size.String(), nil
}
