package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cli/report"
)

func newStatsCommand(g *globals) *cobra.Command {
	var asJSON bool
	var keys rangeFlags
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Show the size and the filters of each level",
		Long: `Show the size and the filters of each level.

Given a bucket or a range, estimate how many keys and bytes that part holds, without reading it.`,
		SuggestFor: []string{"info", "size"},
		Example: `  kvcli stats
  kvcli stats --json | jq .disk_bytes
  kvcli stats --bucket users
  kvcli stats --prefix log/2030`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := keys.parse(g)
			if err != nil {
				return err
			}
			return g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
				if !slices.ContainsFunc([]string{"bucket", "prefix", "from", "to"}, cmd.Flags().Changed) {
					return printResult(cmd.OutOrStdout(), asJSON, db.Stats(), report.Stats)
				}
				g.warnOfEscapedRange(cmd, db, keys)
				e, err := db.Estimate(g.storedRange(r))
				if err != nil {
					return err
				}
				return printResult(cmd.OutOrStdout(), asJSON, estimate(e), estimate.String)
			})
		},
	}
	keys.define(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// An estimate is a siftdb.Estimate as stats prints it.
type estimate struct {
	Keys  uint64 `json:"keys"`
	Bytes uint64 `json:"bytes"`
}

func (e estimate) String() string {
	return fmt.Sprintf("About %s in %s on disk.\n", report.Count(e.Keys, "key"), humanize.IBytes(e.Bytes))
}

func newExplainCommand(g *globals) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain KEY",
		Short: "Show which tables one lookup checks and reads",
		Long: `Show each table that one lookup checks, its filter's verdict, and each read.
As with get, the exit status is 1 if the key is absent.

  out of range    the key lies outside the table, or between a level's tables
  filter said no  the key is not in the table, so the table was not read
  false positive  the filter said that the key might be there, but it was not
  not there       the table has no filter; it was read and does not have the key
  found           the table has the key, or a record of its deletion`,
		Example: `  kvcli explain greeting
  kvcli explain greeting --no-filter`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := g.parseKey(args[0])
			if err != nil {
				return err
			}
			return g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
				trace, err := db.Explain(g.storedKey(key))
				g.warnOfEscapedKeys(cmd, db, args[0]) // This comes second, so that its reads do not change the trace.
				if err == nil {
					err = printResult(cmd.OutOrStdout(), asJSON, trace, report.Trace)
				}
				if err == nil && !trace.Found {
					return errAbsent
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// printResult prints result as JSON, or as the text that format returns.
func printResult[T any](w io.Writer, asJSON bool, result T, format func(T) string) error {
	if asJSON {
		return printJSON(w, result)
	}
	_, err := io.WriteString(w, format(result))
	return err
}
