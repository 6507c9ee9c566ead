package siftdb_test

import (
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// storeWith returns a store in memory that holds these keys and values.
func storeWith(pairs ...string) *siftdb.DB {
	db, err := siftdb.Open("example", &siftdb.Options{FS: vfs.NewMem()})
	check(err)
	for i := 0; i < len(pairs); i += 2 {
		check(db.Put([]byte(pairs[i]), []byte(pairs[i+1])))
	}
	return db
}

func printPair(key, value []byte) error {
	_, err := fmt.Printf("%s = %s\n", key, value)
	return err
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	db, err := siftdb.Open(dir, nil)
	check(err)
	check(db.Put([]byte("greeting"), []byte("hello")))
	value, err := db.Get([]byte("greeting"))
	check(err)
	fmt.Println(string(value))
	_, err = db.Get([]byte("farewell"))
	fmt.Println(errors.Is(err, siftdb.ErrNotFound))
	check(db.Close())
	// Output:
	// hello
	// true
}

// A store in memory suits tests. It lasts as long as its file system does.
func ExampleOpen_inMemory() {
	opts := &siftdb.Options{FS: vfs.NewMem()}
	db, err := siftdb.Open("scratch", opts)
	check(err)
	check(db.Put([]byte("still"), []byte("here")))
	check(db.Close())

	db, err = siftdb.Open("scratch", opts)
	check(err)
	defer db.Close()
	check(db.Scan(siftdb.Range{}, printPair))
	// Output: still = here
}

// A batch commits whole, and waits for the disk once.
func ExampleBatch() {
	db := storeWith("draft", "x")
	defer db.Close()

	var b siftdb.Batch
	for i := range 3 {
		_ = b.Put(fmt.Appendf(nil, "page/%d", i), []byte("text")) // Write returns the first error
	}
	_ = b.Delete([]byte("draft"))
	check(db.Write(&b))
	check(db.Scan(siftdb.Range{}, printPair))
	// Output:
	// page/0 = text
	// page/1 = text
	// page/2 = text
}

func ExampleDB_Scan() {
	db := storeWith("fruit/lime", "green", "fruit/apple", "red", "nut/pecan", "brown")
	defer db.Close()

	check(db.Scan(siftdb.Prefix([]byte("fruit/")), func(key, value []byte) error {
		fmt.Printf("%s is %s\n", key, value)
		return nil
	}))
	// Output:
	// fruit/apple is red
	// fruit/lime is green
}

func ExampleIterator() {
	db := storeWith("09:00", "open", "12:30", "lunch", "17:00", "closed")
	defer db.Close()

	it := db.NewIterator(siftdb.Range{})
	if it.SeekLT([]byte("13:00")) {
		fmt.Printf("before 13:00: %s\n", it.Value())
	}
	for key, value := range it.Backward() {
		fmt.Printf("%s %s\n", key, value)
	}
	check(it.Close())
	// Output:
	// before 13:00: lunch
	// 17:00 closed
	// 12:30 lunch
	// 09:00 open
}

func ExampleDB_Snapshot() {
	db := storeWith("light", "red")
	defer db.Close()

	snapshot := db.Snapshot()
	defer snapshot.Close()
	check(db.Put([]byte("light"), []byte("green")))
	check(snapshot.Scan(siftdb.Range{}, printPair))
	check(db.Scan(siftdb.Range{}, printPair))
	// Output:
	// light = red
	// light = green
}

// The counter loses no visit, however many goroutines do this at once.
func ExampleDB_Update() {
	db := storeWith("visits", "41")
	defer db.Close()

	check(db.Update(context.Background(), func(tx *siftdb.Tx) error {
		text, err := tx.Get([]byte("visits"))
		if err != nil {
			return err
		}
		visits, err := strconv.Atoi(string(text))
		if err != nil {
			return err
		}
		return tx.Put([]byte("visits"), []byte(strconv.Itoa(visits+1)))
	}))
	check(db.Scan(siftdb.Range{}, printPair))
	// Output: visits = 42
}

func ExampleDB_Begin() {
	db := storeWith()
	defer db.Close()

	seat := []byte("seat/12A")
	tx := db.Begin()
	defer tx.Discard()
	taken, err := tx.Has(seat)
	check(err)
	if !taken {
		check(tx.Put(seat, []byte("first booking")))
	}
	check(db.Put(seat, []byte("second booking"))) // gets in before the commit
	fmt.Println(errors.Is(tx.Commit(), siftdb.ErrConflict))
	// Output: true
}

func ExampleDB_PutTTL() {
	db := storeWith()
	defer db.Close()

	check(db.PutTTL([]byte("session/new"), []byte("live"), time.Hour))
	check(db.PutUntil([]byte("session/old"), []byte("gone"), time.Now().Add(-time.Minute)))
	check(db.Scan(siftdb.Range{}, printPair))
	expiry, err := db.Expiry([]byte("session/new"))
	check(err)
	fmt.Println(time.Until(expiry).Round(time.Hour))
	// Output:
	// session/new = live
	// 1h0m0s
}

func ExampleDB_DeleteRange() {
	db := storeWith("log/2024-05", "a", "log/2025-11", "b", "log/2026-01", "c")
	defer db.Close()

	check(db.DeleteRange(siftdb.Range{Start: []byte("log/"), End: []byte("log/2026")}))
	check(db.Scan(siftdb.Range{}, printPair))
	// Output: log/2026-01 = c
}

func ExampleDB_MultiGet() {
	db := storeWith("a", "1", "c", "")
	defer db.Close()

	values, err := db.MultiGet([][]byte{[]byte("a"), []byte("b"), []byte("c")})
	check(err)
	for _, value := range values {
		fmt.Printf("%q found=%t\n", value, value != nil)
	}
	// Output:
	// "1" found=true
	// "" found=false
	// "" found=true
}

// With a prefix rule, a scan within one prefix passes by the tables that lack it.
func ExamplePrefixThrough() {
	filter := &siftdb.FilterOptions{Prefix: siftdb.PrefixThrough('/', 2)}
	db, err := siftdb.Open("example", &siftdb.Options{Filter: filter, FS: vfs.NewMem()})
	check(err)
	defer db.Close()

	check(db.Put([]byte("user/1/mail"), []byte("3")))
	check(db.Put([]byte("user/9/mail"), []byte("0")))
	check(db.Flush())
	check(db.Scan(siftdb.Prefix([]byte("user/5/")), printPair))
	stats := db.Stats()
	fmt.Println("tables skipped:", stats.PrefixSkips, "blocks read:", stats.BlockReads)
	// Output: tables skipped: 1 blocks read: 0
}

func ExampleDB_Checkpoint() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := siftdb.Open(filepath.Join(dir, "live"), nil)
	check(err)
	defer db.Close()

	check(db.Put([]byte("balance"), []byte("100")))
	check(db.Checkpoint(context.Background(), filepath.Join(dir, "backup")))
	check(db.Put([]byte("balance"), []byte("0")))

	backup, err := siftdb.Open(filepath.Join(dir, "backup"), &siftdb.Options{ReadOnly: true})
	check(err)
	defer backup.Close()
	check(backup.Verify(context.Background()))
	check(backup.Scan(siftdb.Range{}, printPair))
	// Output: balance = 100
}

func ExampleDB_Verify() {
	disk := vfs.NewMem()
	db, err := siftdb.Open("example", &siftdb.Options{FS: disk})
	check(err)
	defer db.Close()
	check(db.Put([]byte("key"), []byte("value")))
	check(db.Flush())
	trace, err := db.Explain([]byte("key"))
	check(err)
	path := filepath.Join("example", trace.Steps[len(trace.Steps)-1].Table)

	file, err := disk.OpenWrite(path)
	check(err)
	_, err = file.WriteAt([]byte("scribble"), 0)
	check(errors.Join(err, file.Close()))

	if damage, ok := errors.AsType[*siftdb.CorruptError](db.Verify(context.Background())); ok {
		fmt.Println(damage.File == path, damage.Offset, damage.Reason)
	}
	// Output: true 0 a data block fails its checksum
}

// A store may change its compression at any Open. Compact rewrites the tables that it has.
func ExampleCompression() {
	disk := vfs.NewMem()
	db, err := siftdb.Open("example", &siftdb.Options{FS: disk})
	check(err)
	for i := range 1000 {
		check(db.Put(fmt.Appendf(nil, "order/%04d", i), fmt.Appendf(nil, `{"id":%d,"total":%d}`, i, i*i)))
	}
	check(db.Flush())
	withSnappy := db.Stats().DiskBytes
	check(db.Close())

	db, err = siftdb.Open("example", &siftdb.Options{FS: disk, Compression: siftdb.Zstd})
	check(err)
	defer db.Close()
	check(db.Compact(context.Background(), siftdb.Range{}))
	fmt.Println("smaller:", db.Stats().DiskBytes < withSnappy)
	// Output: smaller: true
}

func ExampleDB_Stats() {
	db := storeWith("a", "1", "b", "2")
	defer db.Close()

	// After expvar.Publish("siftdb", stats), /debug/vars serves what is decoded here.
	stats := expvar.Func(func() any { return db.Stats() })
	var served struct{ Keys, Flushes int }
	check(json.Unmarshal([]byte(stats.String()), &served))
	fmt.Printf("%+v\n", served)
	// Output: {Keys:2 Flushes:0}
}

func ExampleDB_Explain() {
	db := storeWith("lime", "green")
	defer db.Close()
	check(db.Flush())
	check(db.Put([]byte("apple"), []byte("red")))
	check(db.Put([]byte("plum"), []byte("purple")))
	check(db.Flush())

	trace, err := db.Explain([]byte("lime"))
	check(err)
	for _, step := range trace.Steps {
		fmt.Printf("level %d: %s\n", step.Level, step.Verdict)
	}
	// Output:
	// level -1: filter said no
	// level 0: filter said no
	// level 0: found
}
