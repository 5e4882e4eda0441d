package figure

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportJudgesAndMerges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out", "bench.json")
	if err := Report(io.Discard, path, AtMost("other", 1, 1), AtMost("cost", 9, 2)); err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := Report(&table, path, AtMost("cost", 2.5, 2), AtLeast("speed", 20, 20)); err != nil {
		t.Fatal(err)
	}
	const wantTable = `FIGURE  VALUE   TARGET  RESULT
cost    2.500   <= 2    missed
speed   20.000  >= 20   met
`
	if table.String() != wantTable {
		t.Errorf("got\n%s\nwant\n%s", &table, wantTable)
	}
	want := map[string]float64{"other": 1, "cost": 2.5, "speed": 20}
	if got, err := read(path); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestReportRefusesAndLeavesTheFile(t *testing.T) {
	tests := []struct {
		name, file, want string
		value            float64
	}{
		{name: "a damaged file", file: `{"a": `, want: "delete it"},
		{name: "a figure without samples", file: `{"a": 1}`, value: Median([]float64{}), want: "cost is NaN"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "bench.json")
			if err := os.WriteFile(path, []byte(tt.file), 0o644); err != nil {
				t.Fatal(err)
			}
			if err := Report(io.Discard, path, AtMost("cost", tt.value, 1)); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
			if got, _ := os.ReadFile(path); string(got) != tt.file {
				t.Errorf("the file became %q", got)
			}
		})
	}
}

func TestQuantile(t *testing.T) {
	for q, want := range map[float64]float64{0: 1, 0.5: 3, 0.75: 5, 1: 8} {
		if got := Quantile([]int64{8, 1, 4, 2}, q); got != want {
			t.Errorf("quantile %v: got %v, want %v", q, got, want)
		}
	}
}
