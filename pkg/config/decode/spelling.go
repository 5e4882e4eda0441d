package decode

import (
	"fmt"
	"strings"
)

// Closest returns the known name that is most like the given one, or false if none is near enough to suggest a typing
// mistake. Letter case makes no difference. Of several names that are equally near, it returns the first.
func Closest(name string, known []string) (string, bool) {
	best, shortest := "", min(len(name)/3+1, 3)+1
	for _, candidate := range known {
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < shortest {
			best, shortest = candidate, d
		}
	}
	return best, best != ""
}

// suggestField returns advice for an error about an unknown field: the known field that was probably meant, or else a
// list of all known fields.
func suggestField(name string, known []string) string {
	if best, ok := Closest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "the fields here are " + strings.Join(known, ", ")
}

// editDistance counts the bytes to insert, delete or replace to turn the first string into the second.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
