package sstable_test

import (
	"fmt"
	"log"

	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

func Example() {
	config := sstable.Config{FS: vfs.NewMem()} // leave FS out for a real file
	w, err := sstable.Create("fruit.table", config)
	if err != nil {
		log.Fatal(err)
	}
	for _, fruit := range [][2]string{{"apple", "red"}, {"lime", "green"}, {"plum", "purple"}} {
		if err := w.Add(sstable.Entry{Key: []byte(fruit[0]), Value: []byte(fruit[1])}); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := sstable.Open("fruit.table", config)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	e, found, err := r.Get([]byte("apple"))
	fmt.Println(string(e.Value), found, err)
	err = r.Scan([]byte("b"), nil, func(e sstable.Entry) error {
		_, err := fmt.Printf("%s is %s\n", e.Key, e.Value)
		return err
	})
	fmt.Println(err)
	// Output:
	// red true <nil>
	// lime is green
	// plum is purple
	// <nil>
}
