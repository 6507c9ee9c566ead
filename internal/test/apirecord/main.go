// Command apirecord prints the public interface of the module in the current
// folder, one line for each name, sorted. The script .ci/api compares the
// output with the record in .ci/surface.
//
// A type that a public package aliases from an internal package is recorded as
// if the public package declared it, so internal code can move without changing
// the record.
//
// Public packages also export names that only the engine uses. These are left
// out of the record:
//
//   - A function or method whose first parameter is an engine.Token. Its doc
//     comment must contain the sentence "Only the engine can call it."
//   - A type whose doc comment contains the sentence "Only the engine can use
//     it.", along with its fields and methods.
//
// With -engine, the command prints those names instead of the record.
//
// The command fails if a function has the Token without the sentence, or the
// sentence without the Token. It also fails if a recorded name mentions an
// engine-only type, or an internal type that has no public alias.
//
// Where a signature mentions an unexported type, the record says "unexported"
// and does not list that type's members.
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"
)

func main() {
	engine := flag.Bool("engine", false, "print the names that only the engine uses")
	flag.Parse()
	log.SetFlags(0)
	m, err := load(".")
	if err != nil {
		log.Fatal(err)
	}
	lines, err := record(m)
	if err != nil {
		log.Fatal(err)
	}
	if *engine {
		lines = engineOnlyNames(m)
	}
	if _, err := fmt.Println(strings.Join(lines, "\n")); err != nil {
		log.Fatal(err)
	}
}
