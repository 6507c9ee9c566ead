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

// printResult prints result as JSON, or as the text that format returns.
func printResult[T any](w io.Writer, asJSON bool, result T, format func(T) string) error {
	if asJSON {
		return printJSON(w, result)
	}
	_, err := io.WriteString(w, format(result))
	return err
}
