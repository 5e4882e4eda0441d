// Command tool prints the path of each pinned program that it is given, and
// builds those that the cache lacks.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := programs.Path(context.Background(), name)
		if err != nil {
			fmt.Fprintln(os.Stderr, "tool:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
