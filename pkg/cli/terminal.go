// Package terminal prepares text for people's screens.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
)

// WantsColor reports whether w is a terminal whose user has not declined colour.
func WantsColor(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Printable returns text as one line that cannot steer a terminal: white space
// becomes blanks, and what else is not graphic is spelt out, as in "\x1b".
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

// Table returns a line for each row, with [Printable] cells in columns. An empty
// cell shows as "-".
func Table(rows [][]string) []string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = Printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = io.WriteString(columns, strings.Join(cells, "\t")+"\n") // A Builder cannot fail.
	}
	_ = columns.Flush()
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}
