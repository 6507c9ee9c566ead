package memtable_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/siftdb/siftdb/memtable"
)

func Example() {
	table, err := memtable.New(memtable.Config{Size: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	err = errors.Join(
		table.Put([]byte("pear"), []byte("green")),
		table.Put([]byte("apple"), []byte("red")),
		table.Put([]byte("pear"), []byte("yellow")),
		table.Delete([]byte("fig")),
	)
	if err != nil {
		log.Fatal(err) // after memtable.ErrFull, write the table out and start another
	}
	for e := range table.Range(nil, nil) {
		fmt.Printf("%s %q deleted=%t\n", e.Key, e.Value, e.Deleted)
	}
	// Output:
	// apple "red" deleted=false
	// fig "" deleted=true
	// pear "yellow" deleted=false
}
