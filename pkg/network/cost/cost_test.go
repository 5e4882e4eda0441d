package cost

import (
	"cmp"
	"testing"
)

var table = Table{
	{Regions, "west", "east"}: {Cost: 20},
	{Regions, "east", "west"}: {Cost: 30},
	{Zones, "w1", "w2"}:       {Cost: 5},
	{Zones, "w1", "w3"}:       {Cost: 0},
	{Zones, "w1", "e1"}:       {Cost: 2},
}

func at(region, zone, node string) Place { return Place{Domain{region, zone}, node} }

func TestLevelsAreOrdered(t *testing.T) {
	origin, home := Location{NUMANode: 0, Cache: 0}, at("west", "w1", "a")
	levels := []struct {
		name string
		cost Cost
	}{
		{"the same cache", Inside(origin, origin, 10)},
		{"the same NUMA node", Inside(origin, Location{Cache: 1}, 10)},
		{"a NUMA node at no known distance", Inside(origin, Location{NUMANode: 1}, 0)},
		{"a near NUMA node", Inside(origin, Location{NUMANode: 1}, 12)},
		{"a far NUMA node", Inside(origin, Location{NUMANode: 2}, 255)},
		{"the same zone", table.Between(home, at("west", "w1", "b"))},
		{"the same region", table.Between(home, at("west", "w2", "b"))},
		{"another region", table.Between(home, at("east", "e1", "b"))},
	}
	for i, far := range levels[1:] {
		near := levels[i]
		if cmp.Or(cmp.Compare(near.cost.Network, far.cost.Network), cmp.Compare(near.cost.Inside, far.cost.Inside)) >= 0 {
			t.Errorf("%s costs %v, which is not less than %v for %s", near.name, near.cost, far.cost, far.name)
		}
	}
}

func TestUnknownCachesAreNotShared(t *testing.T) {
	if got, want := Inside(Location{Cache: -1}, Location{Cache: -1}, 10), Inside(Location{Cache: 0}, Location{Cache: 1}, 10); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBetween(t *testing.T) {
	home := at("west", "w1", "a")
	tests := []struct {
		name     string
		from, to Place
		want     int64
	}{
		{"the same node is free", home, home, 0},
		{"the same zone costs 1", home, at("west", "w1", "b"), 1},
		{"places without a name are different nodes", at("west", "w1", ""), at("west", "w1", ""), 1},
		{"zones use their table", home, at("west", "w2", "b"), 5},
		{"a missing direction takes the other", at("west", "w2", "b"), home, 5},
		{"no link is cheaper than a zone", home, at("west", "w3", "b"), 1},
		{"between regions zones do not count", home, at("east", "e1", "b"), 20},
		{"each direction has its own cost", at("east", "e1", "b"), home, 30},
		{"a zone's name may recur in another region", home, at("east", "w1", "b"), 20},
		{"an unlisted link is unknown", home, at("north", "n1", "b"), 100},
		{"zones work without regions", at("", "w1", "a"), at("", "w2", "b"), 5},
		{"a region without zones is one zone", at("west", "", "a"), at("west", "", "b"), 1},
		{"nodes without labels are unknown", at("", "", "a"), at("", "", "b"), 100},
		{"such a node is still itself", at("", "", "a"), at("", "", "a"), 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := table.Between(tt.from, tt.to); got != (Cost{Network: tt.want}) {
				t.Errorf("got %v, want %d", got, tt.want)
			}
		})
	}
}
