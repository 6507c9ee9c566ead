// Migrate copies a bbolt, Badger, Pebble or goleveldb store into a new siftdb store, and verifies the copy.
//
// Usage:
//
//	migrate bbolt|badger|pebble|goleveldb FROM TO
//
// Stop the program that uses FROM first. It is opened read-only, and TO must not exist.
// Expiries and buckets are kept; a bucket inside another is named "outer/inner".
//
// The exit status is 0 if everything was copied, 1 if the copy lacks something that siftdb
// cannot hold, and 2 for an error, which leaves no copy.
//
// Damage in FROM is an error wherever its format can show it. Bbolt's cannot for the bytes of
// keys and values, nor goleveldb's for a log that is cut between two records. Neither
// goleveldb nor Pebble lists its logs, so one of several may be missing unnoticed.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

var sources = map[string]source{"bbolt": readBbolt, "badger": readBadger, "pebble": readPebble, "goleveldb": readLevelDB}

func main() {
	exitIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	if len(args) != 3 || sources[args[0]] == nil {
		fmt.Fprintln(stderr, "usage: migrate bbolt|badger|pebble|goleveldb FROM TO")
		return 2
	}
	m := migration{read: inChild(args[0]), from: args[1], to: args[2], log: stderr, progress: time.Tick(2 * time.Second)}
	if err := m.run(ctx); err != nil {
		fmt.Fprintln(stderr, "migrate:", oneLine(cmp.Or(context.Cause(ctx), err)))
		return 2
	}
	fmt.Fprintf(stdout, "Copied and verified %s.\n", m.copied)
	if m.omitted > 0 {
		fmt.Fprintf(stdout, "Not copied: %s, listed above.\n", humanize.Comma(m.omitted))
		return 1
	}
	return 0
}

// oneLine returns an error's text without control characters. It may quote the bytes of a damaged store.
func oneLine(err error) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(err.Error(), "?"), unicode.IsControl), " ")
}
