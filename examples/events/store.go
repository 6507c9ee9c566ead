package main

import (
	"context"
	"errors"
	"time"

	"rsc.io/ordered"

	"github.com/siftdb/siftdb"
)

// Package ordered encodes keys so that they sort as their fields do. The first field names one of these tables.
const (
	eventTable = "event" // tenant, series and time, to the value
	totalTable = "total" // tenant, series and day, to the sum of that day's values
)

const day = 24 * time.Hour

// A series is what one tenant measures under one name.
type series struct {
	tenant int // not a name, since the bounds of an erased range can outlast its data
	name   string
}

func (s series) key(table string, at time.Time) []byte {
	return ordered.Encode(table, s.tenant, s.name, at.UnixMicro())
}

// An event replaces any other that has its series and its microsecond.
type event struct {
	series
	at    time.Time
	value int64
}

func decode(key, value []byte) (e event, err error) {
	var table string
	var micros int64
	err = errors.Join(ordered.Decode(key, &table, &e.tenant, &e.name, &micros), ordered.Decode(value, &e.value))
	e.at = time.UnixMicro(micros).UTC()
	return e, err
}

func open(dir string, key []byte) (*siftdb.DB, error) {
	return siftdb.Open(dir, &siftdb.Options{
		EncryptionKey: key,
		MemoryLimit:   96 << 20, // of 128 MiB; the rest is for Go's runtime and this program
		Filter:        &siftdb.FilterOptions{RangeBitsPerKey: 16},
	})
}

// record stores all of the events or none, and waits for the disk once.
func record(db *siftdb.DB, events []event) error {
	var b siftdb.Batch
	for _, e := range events {
		_ = b.Put(e.key(eventTable, e.at), ordered.Encode(e.value)) // Write returns the error
	}
	return db.Write(&b)
}

// window returns a table's rows of one series, from one time up to another.
// Range filters let it skip the files that have none, without reading them.
func window(db *siftdb.DB, table string, s series, from, to time.Time) (rows []event, err error) {
	err = db.Scan(siftdb.Range{Start: s.key(table, from), End: s.key(table, to)}, func(key, value []byte) error {
		row, err := decode(key, value)
		rows = append(rows, row)
		return err
	})
	return rows, err
}

// replaceTotals works out the table of totals anew. However large that is, readers
// see the whole old table until they see the whole new one, and so does Open after a crash.
func replaceTotals(ctx context.Context, db *siftdb.DB) error {
	return db.Ingest(ctx, func(in *siftdb.Ingestion) error {
		if err := in.DeleteRange(siftdb.Prefix(ordered.Encode(totalTable))); err != nil {
			return err
		}
		// The events of a series and a day are adjacent, so only one sum is in memory at a time.
		var total *event
		putTotal := func() error {
			if total == nil {
				return nil
			}
			return in.Put(total.key(totalTable, total.at), ordered.Encode(total.value))
		}
		err := db.Scan(siftdb.Prefix(ordered.Encode(eventTable)), func(key, value []byte) error {
			e, err := decode(key, value)
			if err != nil {
				return err
			}
			midnight := e.at.Truncate(day)
			if total == nil || total.series != e.series || !total.at.Equal(midnight) {
				err = putTotal()
				total = &event{series: e.series, at: midnight}
			}
			total.value += e.value
			return err
		})
		if err != nil {
			return err
		}
		return putTotal()
	})
}

// erase deletes a tenant, and then removes its data from the store's files. If it is interrupted, call it
// again. It must not run beside replaceTotals, which could bring back totals of the events that it has read.
func erase(ctx context.Context, db *siftdb.DB, tenant int) error {
	events, totals := siftdb.Prefix(ordered.Encode(eventTable, tenant)), siftdb.Prefix(ordered.Encode(totalTable, tenant))
	var b siftdb.Batch
	if err := errors.Join(b.DeleteRange(events), b.DeleteRange(totals), db.Write(&b)); err != nil {
		return err
	}
	return errors.Join(db.Compact(ctx, events), db.Compact(ctx, totals))
}
