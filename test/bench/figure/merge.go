package figure

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
)

// merge sets the figures in the file at path, and keeps the others there.
// Benchmarks run one at a time, so it takes no lock.
func merge(path string, figures []Figure) error {
	earlier, err := read(path)
	if err != nil {
		return err
	}
	values := map[string]float64{}
	maps.Copy(values, earlier)
	for _, f := range figures {
		if math.IsNaN(f.value) || math.IsInf(f.value, 0) {
			return fmt.Errorf("%s is %v: the benchmark measured nothing", f.name, f.value)
		}
		values[f.name] = f.value
	}
	data, err := json.MarshalIndent(values, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

func read(path string) (values map[string]float64, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &values); err != nil {
		return nil, fmt.Errorf("%s is not a flat object of numbers; delete it and measure again: %w", path, err)
	}
	return values, nil
}
