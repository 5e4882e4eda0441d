package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
)

// WantsColor reports whether w is a terminal, and colour is not turned off by NO_COLOR or TERM=dumb.
func WantsColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Printable returns text as one line without control characters, so that showing it cannot send commands to a terminal.
// White space becomes blanks, and other characters that are not graphic are escaped, as in "\x1b".
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Table lays rows out in aligned columns, and returns a line for each row. Every cell is made [Printable], and an empty
// cell shows as "-".
func Table(rows [][]string) []string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Printable(cell), "-")
		}
		_, _ = io.WriteString(columns, strings.Join(cells, "\t")+"\n") // Writing to a Builder cannot fail.
	}
	_ = columns.Flush()
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// ShortList shortens a long list of names for a message, as in "a, b and 7 more".
type ShortList struct {
	// Max is the maximum number of items that are written out.
	Max int
	// And is the text between the last listed item and the count of the omitted ones, such as " and " in "a, b and 7
	// more".
	And string
}

// Join returns the items separated by commas. A list of more than l.Max items ends as in "a, b and 7 more".
func (l ShortList) Join(items []string) string {
	if len(items) > l.Max {
		return fmt.Sprintf("%s%s%d more", strings.Join(items[:l.Max], ", "), l.And, len(items)-l.Max)
	}
	return strings.Join(items, ", ")
}
