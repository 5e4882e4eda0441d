package property

import (
	"errors"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

// changeWithheld has the host take CPUs, or give them back. The host always leaves one CPU that is neither isolated,
// reserved, held nor in a pool's floor, because without one the ordinary pods have to share a CPU with a claim.
func (s *simulation) changeWithheld() {
	before := s.withheld
	next := pick(s.generator, mask.Set{}, s.machine.Cores[0], s.target.Reserved, s.some(s.machine.CPUs, 8), s.some(s.machine.CPUs, 3))
	if s.target.Ordinary.Minus(s.target.Reserved).Minus(s.held()).Minus(offer.CPUsOf(s.placer.Pools())).Minus(next).IsZero() {
		return
	}
	s.withheld = next
	target, err := s.compute(s.config)
	if err != nil {
		s.failf("the config no longer applies when the host withholds CPUs %s: %v", next, err)
	}
	if !before.Contains(next) {
		s.takings++
	}
	s.seen.count("a held CPU was withheld", next.Overlaps(s.held()))
	s.seen.count("the ordinary pods' last CPU was withheld", next.Contains(s.target.Ordinary.Minus(offer.CPUsOf(s.target.Devices))))
	s.logf("withhold %q", next)
	s.target = target
	s.step(s.oneIn(3))
}

// usable returns the CPUs on which an ordinary pod can really run.
func (s *simulation) usable() mask.Set {
	return s.machine.CPUs.Minus(s.machine.Isolated).Minus(s.withheld)
}

// isRobbed reports whether a claim may fail to be placed with the given error. It may if its device has too few CPUs,
// and the host has taken CPUs since the offer from which the claim was allocated.
func (s *simulation) isRobbed(c *claim, err error) bool {
	return errors.As(err, new(*placement.FullError)) && c.from.takings < s.takings
}
