package hugepage

import "testing"

func TestSpellings(t *testing.T) {
	for _, want := range [][3]string{{"64Ki", "64KB", "64K"}, {"2Mi", "2MB", "2M"}, {"512Mi", "512MB", "512M"}, {"16Gi", "16GB", "16G"}} {
		size, err := ParseSize(want[0])
		if got := [3]string{size.String(), size.CgroupName(), size.MountOption()}; err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestParseSizeRefusesWhatIsNoPageSize(t *testing.T) {
	for _, text := range []string{"", "2", "2M", "2MB", "3Mi", "0Mi", "-2Mi", "99999999999Gi"} {
		if size, err := ParseSize(text); err == nil {
			t.Errorf("%q was read as %d", text, size)
		}
	}
}
