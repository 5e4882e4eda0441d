// Command schema regenerates the definition of a NodeConfig in the values.schema.json that its argument names.
package main

import (
	"log"
	"os"

	"github.com/dranuma/dranuma/deployments/schema"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: schema VALUES.SCHEMA.JSON")
	}
	file, err := os.ReadFile(os.Args[1])
	if err == nil {
		file, err = schema.Update(file)
	}
	if err == nil {
		err = os.WriteFile(os.Args[1], file, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
