package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cli/report"
	"github.com/siftdb/siftdb/internal/engine/integrity"
)

func newVerifyCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every checksum, the key order, the levels and the filters",
		Long: `Check every checksum, the order of keys, the levels, and that each filter holds
each of its keys. Any damage is listed, and the exit status is then 2.`,
		SuggestFor: []string{"check", "fsck"},
		Example:    "  kvcli verify",
		Args:       cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			opened := false
			err := g.longTask(cmd, readOnly, "verifying", func(ctx context.Context, db *siftdb.DB) (string, error) {
				opened = true
				return fmt.Sprintf("No damage in %s.", humanize.IBytes(db.Stats().DiskBytes)), db.Verify(ctx)
			})
			if !errors.Is(err, siftdb.ErrCorrupt) || errors.Is(err, context.Canceled) {
				return err
			}
			damage := []error{err}
			if joined, ok := err.(interface{ Unwrap() []error }); ok {
				damage = joined.Unwrap()
			}
			if !opened { // Open reports only the first fault, so look for the others.
				if all, err := integrity.Damage(context.WithoutCancel(cmd.Context()), g.dir, g.store.key()); errors.Is(err, siftdb.ErrKey) {
					return err
				} else if err == nil && len(all) > 0 {
					damage = all
				}
			}
			for _, fault := range damage {
				// Ignore a closed pipe here: the exit status must still report the damage.
				_ = printLine(cmd, describe(fault))
			}
			return fmt.Errorf("%s is damaged (%s); salvage the rest with kvcli repair --to DIR", g.dir, report.Count(len(damage), "fault"))
		},
	}
}

func newRepairCommand(g *globals) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "repair --to DIR",
		Short: "Salvage what is readable into a new store",
		Long: `Salvage what is readable into a new store, even if the manifest is missing.
The original is never changed. It lists the damage, and the key ranges where
keys may be lost or out of date. If there are any, the exit status is 3.`,
		SuggestFor: []string{"recover", "salvage"},
		Example:    "  kvcli --db damaged repair --to salvaged",
		Args:       cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if to == "" {
				return errors.New("repair needs --to DIR, a new folder for what it salvages")
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			var result siftdb.RepairReport
			stopProgress := showProgress(cmd, func() string { return "salvaging" })
			err := g.retryWhileLocked(ctx, func() (err error) {
				options, err := g.store.optionsFor(cmd, g.dir, changeOrCreate)
				if err == nil {
					result, err = siftdb.Repair(ctx, g.dir, to, options)
				}
				return err
			})
			stopProgress()
			if err != nil {
				return err
			}
			return g.printRepairReport(cmd, result, to)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the new store's folder, `DIR`")
	return cmd
}

func (g *globals) printRepairReport(cmd *cobra.Command, result siftdb.RepairReport, to string) error {
	var errs []error
	emit := func(line string) { errs = append(errs, printLine(cmd, line)) }
	for _, fault := range result.Damage {
		emit(describe(fault))
	}
	for _, r := range result.Lost {
		emit("may be lost: " + g.describeRange(r))
	}
	for _, r := range result.Stale {
		emit("may be out of date: " + g.describeRange(r))
	}
	emit(fmt.Sprintf("Salvaged %s into %s.", report.Count(result.Keys, "key"), to))
	if len(result.Lost) > 0 || len(result.Stale) > 0 { // even if a closed pipe has cut the report short
		return fmt.Errorf("%s is not a whole copy of %s: %w", to, g.dir, errLoss)
	}
	return cmp.Or(errs...)
}

func (g *globals) describeRange(r siftdb.Range) string {
	start, end := g.appendPrintable(nil, r.Start), g.appendPrintable(nil, r.End)
	if last, ok := bytes.CutSuffix(r.End, []byte{0}); ok && len(start) > 0 {
		return fmt.Sprintf(`keys from "%s" through "%s"`, start, g.appendPrintable(nil, last))
	}
	switch {
	case len(start) == 0 && len(end) == 0:
		return "any key"
	case len(start) == 0:
		return fmt.Sprintf(`keys before "%s"`, end)
	case len(end) == 0:
		return fmt.Sprintf(`keys from "%s" on`, start)
	}
	return fmt.Sprintf(`keys from "%s" and before "%s"`, start, end)
}
