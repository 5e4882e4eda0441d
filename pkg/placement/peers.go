package placement

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

// MemberOf returns a pod's AppGroup, workload and peers, given its labels and annotations, or nil if
// the pod is in no AppGroup. If the annotation that lists the peers is invalid, MemberOf returns the
// error and also a [Member] without peers, so that other pods can still be placed near this one.
func MemberOf(labels, annotations map[string]string) (*Member, error) {
	group, workload := labels[v1alpha1.LabelAppGroup], labels[v1alpha1.LabelWorkload]
	if group == "" || workload == "" {
		return nil, nil
	}
	peers, err := v1alpha1.ParsePeers(annotations[v1alpha1.AnnotationPeers])
	return &Member{AppGroup: group, Workload: workload, Peers: peers}, err
}

// arePeers reports whether two pods are in the same AppGroup and talk to each other. It is enough that one of the
// pods has the other's workload in [Member.Peers]. That list is empty for a pod that was scheduled before its
// AppGroup existed.
func arePeers(a, b *Member) bool {
	return a.AppGroup == b.AppGroup && (slices.Contains(a.Peers, b.Workload) || slices.Contains(b.Peers, a.Workload))
}

// peers says where on the node a pod's peers have their exclusive CPUs, so that the pod's claim can
// be placed near them.
type peers struct {
	machine *machine.Machine
	// locations has, for each peer's claim, the NUMA nodes and L3 caches that its CPUs are in.
	locations [][]cost.Location
	// cpus are the CPUs of all the peers' claims.
	cpus mask.Set
	// leaveRoom is true if the pod lists peers, but none is on the node yet. The pod's claim then
	// prefers the L3 cache with the most free CPUs, so that a later peer fits beside it.
	leaveRoom bool
	// err, if set, says why the pod's list of peers could not be read. Some peers may then be missing from this
	// struct.
	err error
}

// findPeers finds the claims of the pod's peers among allocation.Grouped, and returns where their CPUs are.
func findPeers(m *machine.Machine, allocation Allocation) peers {
	p, member := peers{machine: m}, allocation.Member
	// A nil member means that the pod is in no AppGroup, or that the pod could not be read. If it could not be read,
	// allocation.MemberErr says why. That error deserves a warning only if the pod could have peers here, that is, if
	// another pod of its namespace on this node is in an AppGroup.
	mayHavePeers := member != nil
	for _, record := range allocation.Grouped {
		if record.Member == nil || record.Namespace != allocation.Claim.Namespace {
			continue
		}
		mayHavePeers = true
		if member == nil || !arePeers(member, record.Member) {
			continue
		}
		if cpus := record.CPUs().Intersect(m.CPUs); !cpus.IsZero() {
			p.locations, p.cpus = append(p.locations, p.locationsOf(cpus)), p.cpus.Union(cpus)
		}
	}
	if mayHavePeers {
		p.err = allocation.MemberErr
	}
	p.leaveRoom = member != nil && len(member.Peers) > 0 && len(p.locations) == 0
	return p
}

// distance says how far a CPU is from the pod's peers. It adds up, for each peer, the cost of
// communicating with that peer's nearest CPU, as [cost.Inside] rates it.
func (p *peers) distance(cpu int) (sum int64) {
	if len(p.locations) == 0 {
		return 0
	}
	from := p.locationOf(cpu)
	node, _ := p.machine.NUMANode(from.NUMANode)
	costTo := func(to cost.Location) int64 {
		if to.Cache == from.Cache {
			to = from // Count one L3 cache as one location, even if it spans NUMA nodes.
		}
		return cost.Inside(from, to, node.Distances[to.NUMANode]).Inside
	}
	for _, locations := range p.locations {
		nearest := costTo(locations[0])
		for _, location := range locations[1:] {
			nearest = min(nearest, costTo(location))
		}
		sum += nearest
	}
	return sum
}

// report records in share.Peers how many of the pod's peers have an L3 cache in common with the share. It adds a
// warning to the share if the pod has peers on the node and shares a cache with none of them. It also adds a warning
// if the pod's list of peers could not be read.
//
// The given set has the CPUs that the share should stay off because of awayFrom. It affects only the warning's text.
func (p *peers) report(share *Share, avoid mask.Set) {
	if p.err != nil {
		share.warnNotIdeal("it may be far from its peers, which are not known: %v", p.err)
	}
	if len(p.locations) == 0 {
		return
	}
	own := map[int]bool{}
	for _, location := range p.locationsOf(share.CPUs) {
		own[location.Cache] = true
	}
	share.Peers = &v1alpha1.PeerStatus{Claims: len(p.locations)}
	for _, locations := range p.locations {
		if slices.ContainsFunc(locations, func(l cost.Location) bool { return own[l.Cache] }) {
			share.Peers.SharingCache, share.Peers.Met = share.Peers.SharingCache+1, true
		}
	}
	if !share.Peers.Met {
		cause := "device " + share.Device + " has no equally good CPUs there"
		if avoid.Contains(p.cpus) {
			cause = "awayFrom keeps it out of theirs"
		}
		share.warnNotIdeal("it shares no L3 cache with its peers on CPUs %s, because %s", p.cpus, cause)
	}
}

func (p *peers) locationsOf(cpus mask.Set) (locations []cost.Location) {
	for cpu := range cpus.All() {
		if location := p.locationOf(cpu); !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	return locations
}

// locationOf returns a CPU's NUMA node, and a number for its L3 cache that is unique on the machine. As
// in package cpus, all CPUs without an L3 cache on one NUMA node are treated as if they shared one cache.
func (p *peers) locationOf(cpu int) (location cost.Location) {
	m := p.machine
	for i := range m.NUMANodes {
		if m.NUMANodes[i].CPUs.Has(cpu) {
			location.NUMANode = m.NUMANodes[i].ID
			break
		}
	}
	for i := range m.L3Caches {
		if m.L3Caches[i].Has(cpu) {
			location.Cache = i
			return location
		}
	}
	location.Cache = len(m.L3Caches) + location.NUMANode
	return location
}
