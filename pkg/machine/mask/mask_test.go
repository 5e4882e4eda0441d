package mask

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/cpuset"
)

func TestParse(t *testing.T) {
	for _, tc := range []struct{ name, list, want, wantErr string }{
		{name: "blank is empty", list: " \n"},
		{name: "runs are merged", list: "3,0-2,8,9", want: "0-3,8-9"},
		{name: "spaces and CRLF are allowed", list: " 0 - 3, 8\r\n", want: "0-3,8"},
		{name: "the highest id fits", list: "4095", want: "4095"},
		{name: "an id past the limit is refused", list: "4096", wantErr: "from 0 to 4095"},
		{name: "a huge range is refused unexpanded", list: "0-99999999999", wantErr: "from 0 to 4095"},
		{name: "a backwards range gets its fix", list: "7-4", wantErr: `write "4-7"`},
		{name: "a negative id is refused", list: "-1", wantErr: `"-1"`},
		{name: "a space is no separator", list: "1 2", wantErr: `"1 2"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := Parse(tc.list)
			if (err != nil) != (tc.wantErr != "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Fatalf("error = %v, want %q", err, tc.wantErr)
			}
			if got.String() != tc.want {
				t.Errorf("set = %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAgreesWithUpstreamCPUSet(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(limit int) []int {
		ids := make([]int, rng.IntN(100))
		for i := range ids {
			ids[i] = rng.IntN(limit)
		}
		return ids
	}
	for range 500 {
		limit := 1 << rng.IntN(13)
		x, y := draw(limit), draw(limit)
		a, b, refA, refB := Of(x...), Of(y...), cpuset.New(x...), cpuset.New(y...)
		got := []string{a.Union(b).String(), a.Intersect(b).String(), a.Minus(b).String()}
		want := []string{refA.Union(refB).String(), refA.Intersection(refB).String(), refA.Difference(refB).String()}
		if !slices.Equal(got, want) || a.Len() != refA.Size() || a.Contains(b) != refB.IsSubsetOf(refA) ||
			a.Overlaps(b) == refA.Intersection(refB).IsEmpty() || !slices.Equal(slices.Collect(a.All()), refA.List()) {
			t.Fatalf("%s and %s: got %q, want %q", refA, refB, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "0-3,8", " 1 , 4095", "9-1", "1,,2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		s, err := Parse(list)
		if err != nil {
			return
		}
		if again, err := Parse(s.String()); err != nil || again != s {
			t.Errorf("%q prints as %q, which reads back as %q, %v", list, s, again, err)
		}
	})
}
