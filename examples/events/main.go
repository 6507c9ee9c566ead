// Events is an encrypted store of many tenants' events, which runs in 128 MiB.
// It finds the events in a window of time, swaps in a table of daily totals each night, and erases a tenant.
//
// The store is in store.go. This file tries it on made-up events, of which -events sets the number.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	mathrand "math/rand/v2"
	"os"
	"time"

	"github.com/siftdb/siftdb"
)

const tenants, days, batchSize, windows = 1000, 7, 1000, 10_000

var (
	names = []string{"bytes", "errors", "logins", "orders", "visits"}
	start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	end   = start.Add(days * day)
)

func randomSeries() series { return series{mathrand.IntN(tenants), names[mathrand.IntN(len(names))]} }

// simulateDay records count events, which are spread over the day that starts at midnight.
func simulateDay(db *siftdb.DB, midnight time.Time, count int) error {
	var batch []event
	for i := range count {
		at := midnight.Add(day / time.Duration(count) * time.Duration(i))
		batch = append(batch, event{randomSeries(), at, mathrand.Int64N(100)})
		if len(batch) == batchSize || i == count-1 {
			if err := record(db, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

func simulate(ctx context.Context, dir string, count int) (err error) {
	key := make([]byte, 32) // a real program gets it from a key service, or from a file on another disk
	rand.Read(key)
	db, err := open(dir, key)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	for midnight := start; midnight.Before(end); midnight = midnight.Add(day) {
		if err := simulateDay(db, midnight, count/days); err != nil {
			return err
		}
		if err := replaceTotals(ctx, db); err != nil {
			return err
		}
	}

	if err := printWindows(db); err != nil {
		return err
	}
	if err := printOrders(db, 42); err != nil {
		return err
	}
	if err := erase(ctx, db, 42); err != nil {
		return err
	}
	fmt.Println("tenant 42 is erased")
	return printOrders(db, 42)
}

// printWindows looks at random minutes of random series, of which most are empty.
func printWindows(db *siftdb.DB) error {
	found := 0
	for range windows {
		from := start.Add(mathrand.N(days * day))
		rows, err := window(db, eventTable, randomSeries(), from, from.Add(time.Minute))
		if err != nil {
			return err
		}
		found += len(rows)
	}
	fmt.Printf("%d windows of a minute held %d events; range filters ruled out a file %d times\n", windows, found, db.Stats().RangeSkips)
	return nil
}

func printOrders(db *siftdb.DB, tenant int) error {
	totals, err := window(db, totalTable, series{tenant, "orders"}, start, end)
	if err != nil {
		return err
	}
	var sums []int64
	for _, total := range totals {
		sums = append(sums, total.value)
	}
	fmt.Printf("daily orders of tenant %d: %v\n", tenant, sums)
	return nil
}

func main() {
	count := flag.Int("events", 350_000, "how many events a week has")
	flag.Parse()
	dir, err := os.MkdirTemp("", "events")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(simulate(context.Background(), dir, *count), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}
