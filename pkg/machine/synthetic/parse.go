package synthetic

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	example = "sockets=2,cores=96,threads=2,coresPerL3=8,memory=768Gi"
	// poolKeyPrefix starts the keys that set hugepage pools in the input of [Parse]. A page size follows the prefix, as in
	// "hugepages2Mi=1Gi".
	poolKeyPrefix = "hugepages"
)

// amountPattern matches an amount of memory. It limits the number of digits, because
// resource.ParseQuantity is slow on very long numbers.
var amountPattern = regexp.MustCompile(`^\d{1,18}(\.\d{1,9})?([KMGTP]i|[kMGTP])?$`)

// Parse returns the valid [Spec] for a description such as
// "sockets=2,cores=96,threads=2,coresPerL3=8,memory=768Gi".
//
// The keys are the names of the spec's fields, in upper or lower case. An omitted key gets the
// field's default. A hugepage pool is written as "hugepages2Mi=1Gi", and a machine without L3
// caches as "coresPerL3=0". A list may hold commas, as in "isolated=2-3,8".
func Parse(description string) (Spec, error) {
	entries, err := split(description)
	if err != nil {
		return Spec{}, err
	}
	var s Spec
	for _, e := range entries {
		if err := s.set(e.key, e.value); err != nil {
			return Spec{}, fmt.Errorf("%.40s: %w", e.key, err)
		}
	}
	if err := s.Validate(); err != nil {
		return Spec{}, err
	}
	present := s.withCounts().cpus()
	if unknown := s.Isolated.Union(s.Offline).Minus(present); !unknown.IsZero() {
		return Spec{}, fmt.Errorf("there is no CPU %s to be isolated or offline; choose from %s", unknown, present)
	}
	return s, nil
}

type entry struct{ key, value string }

func split(description string) ([]entry, error) {
	var entries []entry
	for item := range strings.SplitSeq(description, ",") {
		item = strings.TrimSpace(item)
		key, value, hasValue := strings.Cut(item, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case key == "" && !hasValue:
		case !hasValue && len(entries) > 0 && key[0] >= '0' && key[0] <= '9':
			entries[len(entries)-1].value += "," + key
		case key == "" || value == "":
			return nil, fmt.Errorf("%.40q is not key=value; write a description such as %s", item, example)
		case slices.ContainsFunc(entries, func(e entry) bool { return strings.EqualFold(e.key, key) }):
			return nil, fmt.Errorf("%.40s is set twice; keep only one", key)
		default:
			entries = append(entries, entry{key, value})
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("the description is empty; write one such as " + example)
	}
	return entries, nil
}

func (s *Spec) set(key, text string) (err error) {
	switch strings.ToLower(key) {
	case "sockets":
		s.Sockets, err = parseCount(text, 1)
	case "cores":
		s.Cores, err = parseCount(text, 1)
	case "threads":
		s.Threads, err = parseCount(text, 1)
	case "efficiencycores":
		s.EfficiencyCores, err = parseCount(text, 0)
	case "coresperl3":
		s.CoresPerL3, err = parseCount(text, 0)
		s.NoL3 = s.CoresPerL3 == 0
	case "numanodespersocket":
		s.NUMANodesPerSocket, err = parseCount(text, 1)
	case "memoryonlynodes":
		s.MemoryOnlyNodes, err = parseCount(text, 0)
	case "numanodeids":
		s.NUMANodeIDs, err = mask.Parse(text)
	case "memoryless":
		s.Memoryless, err = mask.Parse(text)
	case "isolated":
		s.Isolated, err = mask.Parse(text)
	case "offline":
		s.Offline, err = mask.Parse(text)
	case "memory":
		if s.Memory, err = parseBytes(text); err == nil && s.Memory < 1<<20 {
			err = fmt.Errorf("%s is less than 1Mi; write an amount with a unit, such as 768Gi", text)
		}
	default:
		if len(key) >= len(poolKeyPrefix) && strings.EqualFold(key[:len(poolKeyPrefix)], poolKeyPrefix) {
			return s.setPool(strings.TrimPrefix(key[len(poolKeyPrefix):], "-"), text)
		}
		return errors.New("unknown key; the keys are sockets, cores, threads, efficiencyCores, coresPerL3, " +
			"numaNodesPerSocket, memoryOnlyNodes, numaNodeIDs, memoryless, memory, hugepages<Size>, " +
			"isolated and offline")
	}
	return err
}

func (s *Spec) setPool(sizeText, text string) error {
	size, err := hugepage.ParseSize(sizeText)
	if err != nil {
		return fmt.Errorf("%w, as in hugepages2Mi=1Gi", err)
	}
	if _, seen := s.Hugepages[size]; seen {
		return fmt.Errorf("the %s pool is set twice; keep only one", size)
	}
	bytes, err := parseBytes(text)
	if err != nil {
		return err
	}
	if bytes%int64(size) != 0 {
		return fmt.Errorf("%s is not a multiple of the page size; "+
			"write each NUMA node's pool as an amount of memory, such as 4Gi", text)
	}
	s.Hugepages = s.Hugepages.Plus(hugepage.Amounts{size: bytes})
	return nil
}

func parseCount(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > mask.Limit {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, mask.Limit)
	}
	return n, nil
}

func parseBytes(text string) (int64, error) {
	if amountPattern.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil && amount.CmpInt64(maxMemory) <= 0 {
			return amount.Value(), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not an amount of memory below 1Pi; write one such as 512Mi or 768Gi", text)
}
