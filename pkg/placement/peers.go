// Package near finds a pod's peers among the claims of its node, and measures how
// far CPUs are from them. It is pure.
package near

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/network/cost"
	"github.com/dranuma/dranuma/pkg/topology"
)

// MemberOf returns a pod's place in an AppGroup, or nil. With an error it still
// returns the member, without peers, so that others can find it.
func MemberOf(labels, annotations map[string]string) (*ledger.Member, error) {
	group, workload := labels[v1alpha1.LabelAppGroup], labels[v1alpha1.LabelWorkload]
	if group == "" || workload == "" {
		return nil, nil
	}
	peers, err := v1alpha1.ParsePeers(annotations[v1alpha1.AnnotationPeers])
	return &ledger.Member{AppGroup: group, Workload: workload, Peers: peers}, err
}

// talk takes the word of either side: a pod that was released before its group
// existed lists no peers.
func talk(a, b *ledger.Member) bool {
	return a.AppGroup == b.AppGroup && (slices.Contains(a.Peers, b.Workload) || slices.Contains(b.Peers, a.Workload))
}

// Peers are the claims on a machine that a pod talks to. The zero Peers has none.
type Peers struct {
	machine *topology.Machine
	// seats has, for each claim, the places of its CPUs.
	seats [][]cost.Seat
	cpus  mask.Set
}

// Find returns the peers of a member of an AppGroup in namespace, which may be nil.
func Find(machine *topology.Machine, namespace string, member *ledger.Member, claims []*ledger.Claim) Peers {
	p := Peers{machine: machine}
	if member == nil {
		return p
	}
	for _, claim := range claims {
		if claim.Member == nil || claim.Namespace != namespace || !talk(member, claim.Member) {
			continue
		}
		if cpus := claim.CPUs().Intersect(machine.CPUs); !cpus.IsZero() {
			p.seats, p.cpus = append(p.seats, p.seatsOf(cpus)), p.cpus.Union(cpus)
		}
	}
	return p
}

// CPUs returns those of all peers.
func (p *Peers) CPUs() mask.Set { return p.cpus }

// Distance returns the summed cost from a CPU to the nearest CPU of each peer.
func (p *Peers) Distance(cpu int) (sum int64) {
	if len(p.seats) == 0 {
		return 0
	}
	from := p.seatOf(cpu)
	node, _ := p.machine.NUMANode(from.NUMANode)
	costTo := func(to cost.Seat) int64 {
		if to.Cache == from.Cache {
			to = from // The cache may span NUMA nodes.
		}
		return cost.Inside(from, to, node.Distances[to.NUMANode]).Inside
	}
	for _, seats := range p.seats {
		nearest := costTo(seats[0])
		for _, seat := range seats[1:] {
			nearest = min(nearest, costTo(seat))
		}
		sum += nearest
	}
	return sum
}

// Status says how near a placement is to the peers. It is nil if there are none.
func (p *Peers) Status(cpus mask.Set) *v1alpha1.PeerStatus {
	if len(p.seats) == 0 {
		return nil
	}
	own := map[int]bool{}
	for _, seat := range p.seatsOf(cpus) {
		own[seat.Cache] = true
	}
	status := &v1alpha1.PeerStatus{Claims: len(p.seats)}
	for _, seats := range p.seats {
		if slices.ContainsFunc(seats, func(seat cost.Seat) bool { return own[seat.Cache] }) {
			status.SharingCache, status.Met = status.SharingCache+1, true
		}
	}
	return status
}

func (p *Peers) seatsOf(cpus mask.Set) (seats []cost.Seat) {
	for cpu := range cpus.All() {
		if seat := p.seatOf(cpu); !slices.Contains(seats, seat) {
			seats = append(seats, seat)
		}
	}
	return seats
}

// seatOf numbers caches across the machine. As in placement, the CPUs of a NUMA node
// that have no L3 cache count as sharing one.
func (p *Peers) seatOf(cpu int) (seat cost.Seat) {
	m := p.machine
	for i := range m.NUMANodes {
		if m.NUMANodes[i].CPUs.Has(cpu) {
			seat.NUMANode = m.NUMANodes[i].ID
			break
		}
	}
	for i := range m.L3Caches {
		if m.L3Caches[i].Has(cpu) {
			seat.Cache = i
			return seat
		}
	}
	seat.Cache = len(m.L3Caches) + seat.NUMANode
	return seat
}
