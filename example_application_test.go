package siftdb_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// Each bucket has keys of its own, and one transaction can span several.
func ExampleDB_Bucket() {
	db := storeWith()
	defer db.Close()

	check(db.Update(context.Background(), func(tx *siftdb.Tx) error {
		return errors.Join(
			tx.Bucket("users").Put([]byte("ada"), []byte("Ada Lovelace")),
			tx.Bucket("carts").Put([]byte("ada"), []byte("punched cards")))
	}))
	names, err := db.Buckets()
	check(err)
	fmt.Println(names)

	check(db.Bucket("carts").DeleteAll())
	names, err = db.Buckets()
	check(err)
	fmt.Println(names)
	check(db.Bucket("users").Scan(siftdb.Range{}, printPair))
	// Output:
	// [carts users]
	// [users]
	// ada = Ada Lovelace
}

// A counter starts at 0, and is stored as decimal text.
func ExampleDB_Add() {
	db := storeWith("name", "ada")
	defer db.Close()

	for _, delta := range []int64{10, -3} {
		stock, err := db.Add([]byte("stock"), delta)
		check(err)
		fmt.Println(stock)
	}
	_, err := db.Add([]byte("name"), 1)
	fmt.Println(errors.Is(err, siftdb.ErrNotCounter))
	check(db.Scan(siftdb.Range{}, printPair))
	// Output:
	// 10
	// 7
	// true
	// name = ada
	// stock = 7
}

// Each page starts after the last key of the one before, so nothing stays open between pages.
func ExampleRange_After() {
	db := storeWith("user/ada", "", "user/bob", "", "user/cy", "", "user/di", "", "user/ed", "", "visits", "")
	defer db.Close()

	const pageSize = 2
	users := siftdb.Prefix([]byte("user/"))
	for cursor := ""; ; {
		var page []string
		check(db.Scan(users.After([]byte(cursor)), func(key, _ []byte) error {
			if page = append(page, string(key)); len(page) == pageSize {
				return siftdb.SkipAll
			}
			return nil
		}))
		if len(page) == 0 {
			break
		}
		fmt.Println(page)
		cursor = page[len(page)-1]
	}
	// Output:
	// [user/ada user/bob]
	// [user/cy user/di]
	// [user/ed]
}

// In a store that does not usually wait for the disk, one batch can. That also
// makes the earlier writes durable.
func ExampleBatch_SetDurability() {
	disk := vfs.NewMem()
	db, err := siftdb.Open("shop", &siftdb.Options{FS: disk, Durability: siftdb.Buffered})
	check(err)
	defer db.Close()

	check(db.Put([]byte("cart/7"), []byte("a teapot")))
	var b siftdb.Batch
	b.SetDurability(siftdb.Synced)
	_ = b.Put([]byte("order/7"), []byte("paid")) // Write returns the first error
	check(db.Write(&b))

	recovered, err := siftdb.Open("shop", &siftdb.Options{FS: disk.AfterPowerCut(1)})
	check(err)
	defer recovered.Close()
	check(recovered.Scan(siftdb.Range{}, printPair))
	// Output:
	// cart/7 = a teapot
	// order/7 = paid
}

// A Loader takes any number of writes. They are all visible and durable once Close returns nil.
func ExampleDB_NewLoader() {
	db := storeWith()
	defer db.Close()

	loader := db.NewLoader()
	for i := range 50_000 {
		_ = loader.Put(fmt.Appendf(nil, "square/%05d", i), fmt.Append(nil, int64(i)*int64(i))) // Close returns the first error
	}
	check(loader.Close())
	check(db.Scan(siftdb.Range{Start: []byte("square/49998")}, printPair))
	// Output:
	// square/49998 = 2499800004
	// square/49999 = 2499900001
}

// Ingest replaces a bucket in one step, however large it is. The keys may come in any order.
func ExampleDB_Ingest() {
	db := storeWith()
	defer db.Close()
	check(db.Bucket("rates").Put([]byte("dem"), []byte("1.96")))

	check(db.Ingest(context.Background(), func(in *siftdb.Ingestion) error {
		rates := in.Bucket("rates")
		_ = rates.DeleteAll() // Ingest returns the first error
		_ = rates.Put([]byte("usd"), []byte("1.08"))
		return rates.Put([]byte("chf"), []byte("0.94"))
	}))
	check(db.Bucket("rates").Scan(siftdb.Range{}, printPair))
	// Output:
	// chf = 0.94
	// usd = 1.08
}
