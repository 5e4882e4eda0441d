package mask

import "testing"

func TestHexIsTheKernelsMaskFormat(t *testing.T) {
	for list, want := range map[string]string{"": "0", "0-1,4-15": "fff3", "0,32": "1,00000001", "31,64-71": "ff,00000000,80000000"} {
		if got := MustParse(list).Hex(); got != want {
			t.Errorf("%q gives %q, want %q", list, got, want)
		}
		if set, err := ParseHex(want); err != nil || set.String() != list {
			t.Errorf("%q gives %q and the error %v, want %q", want, set, err, list)
		}
	}
}
