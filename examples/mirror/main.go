// Mirror keeps a copy of a store up to date, while another process writes to the original.
//
// Usage:
//
//	mirror FROM TO
//
// It copies a snapshot, and then applies each commit together with that commit's position. So it can be
// killed at any moment, and goes on from where it was. Give FROM's writer Options.KeepChanges. If the mirror
// falls further behind than that, it copies a snapshot again.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/siftdb/siftdb"
)

// The mirror has its position at positionKey in stateBucket, which the original must not use.
// While the position is empty, the mirror is not a whole copy yet.
const stateBucket, positionKey = "mirror", "position"

func mirror(ctx context.Context, from, to *siftdb.DB) error {
	state := to.Bucket(stateBucket)
	for {
		var at siftdb.Position
		text, err := state.Get([]byte(positionKey))
		if errors.Is(err, siftdb.ErrNotFound) {
			err = to.Scan(siftdb.Range{}, func(_, _ []byte) error { return errors.New("TO holds keys, and is not a mirror") })
		}
		if err == nil && len(text) == 0 {
			at, err = copySnapshot(ctx, from, to)
		} else if err == nil {
			err = at.UnmarshalText(text)
		}
		if err != nil {
			return err
		}
		err = from.Watch(ctx, at, siftdb.Range{}, func(at siftdb.Position, commit *siftdb.Batch) error {
			_ = savePosition(commit, at) // Write returns the error
			return to.Write(commit)
		})
		if !errors.Is(err, siftdb.ErrChangesGone) || !canWatch(ctx, from) {
			return err
		}
		log.Print("copying again: ", err)
		if err := state.Put([]byte(positionKey), nil); err != nil {
			return err
		}
	}
}

// canWatch reports whether even the present position is of use. If it is not, a new copy would not help.
func canWatch(ctx context.Context, db *siftdb.DB) bool {
	ctx, stop := context.WithTimeout(ctx, 100*time.Millisecond)
	defer stop()
	err := db.Watch(ctx, db.Position(), siftdb.Range{}, func(siftdb.Position, *siftdb.Batch) error { return nil })
	return !errors.Is(err, siftdb.ErrChangesGone)
}

func savePosition(b *siftdb.Batch, at siftdb.Position) error {
	return b.Bucket(stateBucket).Put([]byte(positionKey), []byte(at.String()))
}

// copySnapshot replaces the mirror's keys, and stores the position after all of them.
func copySnapshot(ctx context.Context, from, to *siftdb.DB) (siftdb.Position, error) {
	if err := from.Verify(ctx); err != nil { // or a damaged original would cost the mirror its keys too
		return siftdb.Position{}, err
	}
	snapshot := from.Snapshot()
	defer snapshot.Close()
	var b siftdb.Batch
	err := errors.Join(b.DeleteAll(), b.Bucket(stateBucket).Put([]byte(positionKey), nil), to.Write(&b))
	loader, it := to.NewLoader(), snapshot.NewIterator(siftdb.Range{})
	for err == nil && it.Next() {
		err = errors.Join(ctx.Err(), loader.PutUntil(it.Key(), it.Value(), it.Expiry()))
	}
	if err := errors.Join(err, it.Close(), loader.Close()); err != nil {
		return siftdb.Position{}, err
	}
	b.Reset()
	return snapshot.Position(), errors.Join(savePosition(&b, snapshot.Position()), to.Write(&b))
}

func run(ctx context.Context, fromDir, toDir string) error {
	from, err := siftdb.Open(fromDir, &siftdb.Options{Follow: true})
	if err != nil {
		return err
	}
	defer from.Close()
	// A crash leaves a prefix of the writes, and the feed repeats the rest. So the mirror need not wait for its disk.
	to, err := siftdb.Open(toDir, &siftdb.Options{Durability: siftdb.Written})
	if err != nil {
		return err
	}
	return errors.Join(mirror(ctx, from, to), to.Close())
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: mirror FROM TO")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], os.Args[2])
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}
