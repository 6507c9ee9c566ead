package wal_test

import (
	"fmt"
	"log"

	"github.com/siftdb/siftdb/vfs"
	"github.com/siftdb/siftdb/wal"
)

func Example() {
	disk := vfs.NewMem() // leave FS out for a real file
	w, err := wal.Create("events.wal", wal.Config{FS: disk})
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Append([]byte("order placed"), []byte("order paid")); err != nil {
		log.Fatal(err)
	}
	if err := w.Sync(); err != nil {
		log.Fatal(err)
	}
	if err := disk.SyncDir("."); err != nil { // a new file's name must be synced too
		log.Fatal(err)
	}

	_, err = wal.Replay("events.wal", wal.Config{FS: disk.AfterPowerCut(1)}, func(_ int64, record []byte) error {
		fmt.Println(string(record))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// order placed
	// order paid
}
