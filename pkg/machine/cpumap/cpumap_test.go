package cpumap

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestFormat(t *testing.T) {
	for name, test := range map[string]struct {
		caches []Cache
		want   string
	}{
		"siblings far apart":   {[]Cache{{{0, 8}, {1, 9}}, {{2, 10}, {3, 11}}}, "0-3+8/2"},
		"siblings adjacent":    {[]Cache{{{0, 1}, {2, 3}, {4, 5}}}, "0-4:2+1"},
		"hybrid":               {[]Cache{{{0, 1}, {2}, {3}, {4}}}, "0+1,2-4"},
		"caches of two sizes":  {[]Cache{{{0}, {1}}, {{2}}}, "0-1;2"},
		"four threads, a core": {[]Cache{{{0, 1, 2, 3}}}, "0+1+2+3"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Format(test.caches); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnyMapComesBackAsItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var cores Cache
		threads := 1 + random.IntN(3)
		for cpus := range slices.Chunk(random.Perm(1+random.IntN(12)), threads) {
			cores = append(cores, slices.Sorted(slices.Values(cpus)))
		}
		want := slices.Collect(slices.Chunk(cores, 1+random.IntN(4)))
		if got, err := Parse(Format(want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v came back from %q as %v, %v", want, Format(want), got, err)
		}
		cpus := want[0].CPUs()
		if got, err := ParseList(FormatList(cpus)); err != nil || got != cpus {
			t.Fatalf("%s came back as %s, %v", cpus, got, err)
		}
	}
}

func TestParseRefusesWhatFormatCannotWrite(t *testing.T) {
	for _, text := range []string{"", "x", "3-1", "0-3:0", "0-3/0", "0-3+1", "0,0", "4095+1", "0-99999999999", "0;", "-1"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
