package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
)

func newCompactCommand(g *globals) *cobra.Command {
	var keys rangeFlags
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Merge the store's tables, and free the space of deleted entries",
		Long: `Merge the store's tables, and free the space of deleted and expired entries.

A store does this by itself while it is open for writing. Run this command to free
space at once, or to apply new compression or filter settings to existing data.`,
		SuggestFor: []string{"vacuum", "flush"},
		Example: `  kvcli compact
  kvcli compact --compression zstd --bits-per-key 14`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := keys.parse(g)
			if err != nil {
				return err
			}
			return g.longTask(cmd, changeExisting, "compacting", func(ctx context.Context, db *siftdb.DB) (string, error) {
				g.warnOfEscapedRange(cmd, db, keys)
				before := db.Stats().DiskBytes
				err := db.Compact(ctx, g.storedRange(r))
				return fmt.Sprintf("Compacted %s to %s.", humanize.IBytes(before), humanize.IBytes(db.Stats().DiskBytes)), err
			})
		},
	}
	keys.define(cmd)
	return cmd
}

// longTask opens the store and runs a task that Ctrl-C can cancel. It prints the
// task's summary only if the task succeeds and the store closes without an error.
func (g *globals) longTask(cmd *cobra.Command, mode access, activity string, task func(context.Context, *siftdb.DB) (string, error)) error {
	var summary string
	err := g.withProgress(cmd, mode, func() string { return activity }, func(ctx context.Context, db *siftdb.DB) (err error) {
		summary, err = task(ctx, db)
		return err
	})
	if err != nil {
		return err
	}
	return printLine(cmd, summary)
}

// withProgress is withStore for a task that Ctrl-C can cancel, and shows its status meanwhile.
func (g *globals) withProgress(cmd *cobra.Command, mode access, status func() string, task func(context.Context, *siftdb.DB) error) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	defer cmd.SetContext(cmd.Context()) // the command may have another task
	cmd.SetContext(ctx)
	return g.withStore(cmd, mode, func(db *siftdb.DB) error {
		defer showProgress(cmd, status)()
		return task(ctx, db)
	})
}
