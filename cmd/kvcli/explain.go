package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cli/report"
	"github.com/siftdb/siftdb/internal/private"
)

func newExplainCommand(g *globals) *cobra.Command {
	var asJSON bool
	var keys rangeFlags
	cmd := &cobra.Command{
		Use:   "explain [KEY]",
		Short: "Show which tables one lookup or scan checks and reads",
		Long: `Show each table that one lookup checks, its filter's verdict, and each read.
As with get, the exit status is 1 if the key is absent. Given a range in place
of a key, show what each table's prefix and range filters say of it.

  out of range    the key lies outside the table, or between a level's tables
  filter said no  the key is not in the table, so the table was not read
  false positive  the filter said that the key might be there, but it was not
  not there       the table has no filter; it was read and does not have the key
  found           the table has the key, or a record of its deletion`,
		Example: `  kvcli explain greeting
  kvcli explain greeting --no-filter
  kvcli explain --from cpu/1200 --to cpu/1210`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hasRange := slices.ContainsFunc([]string{"prefix", "from", "to"}, cmd.Flags().Changed)
			switch {
			case len(args) == 1 && !hasRange:
				return g.explainKey(cmd, args[0], asJSON)
			case len(args) == 0 && (hasRange || g.bucket != ""):
				return g.explainRange(cmd, keys, asJSON)
			}
			return errors.New("explain takes either a KEY or a range: --prefix, --from or --to")
		},
	}
	keys.define(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (g *globals) explainKey(cmd *cobra.Command, text string, asJSON bool) error {
	key, err := g.parseKey(text)
	if err != nil {
		return err
	}
	return g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
		trace, err := db.Explain(g.storedKey(key))
		g.warnOfEscapedKeys(cmd, db, text) // This comes second, so that its reads do not change the trace.
		if err == nil {
			err = printResult(cmd.OutOrStdout(), asJSON, trace, report.Trace)
		}
		if err == nil && !trace.Found {
			return errAbsent
		}
		return err
	})
}

func (g *globals) explainRange(cmd *cobra.Command, keys rangeFlags, asJSON bool) error {
	r, err := keys.parse(g)
	if err != nil {
		return err
	}
	return g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
		g.warnOfEscapedRange(cmd, db, keys)
		steps, err := private.API.ExplainRange(db, g.storedRange(r))
		if err != nil {
			return err
		}
		return printResult(cmd.OutOrStdout(), asJSON, report.NewRangeTrace(steps), report.RangeTrace.String)
	})
}
