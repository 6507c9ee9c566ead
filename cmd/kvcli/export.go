package main

import (
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/dump"
)

func newExportCommand(g *globals) *cobra.Command {
	var keys rangeFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print pairs as JSON Lines that import restores exactly",
		Long: `Print pairs as JSON Lines that import restores exactly.

Each object has "key" and "value", or "key_base64" and "value_base64" for bytes
that are not UTF-8, and "expires" if the key has an expiry. Without --bucket, the
keys of every bucket are included, and import restores them to their buckets.
An export is plain text, even that of an encrypted store.`,
		SuggestFor: []string{"dump"},
		Example: `  kvcli export > all.jsonl
  kvcli export --prefix user: | gzip > users.jsonl.gz`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := keys.parse(g)
			if err != nil {
				return err
			}
			return g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
				g.warnOfEscapedRange(cmd, db, keys)
				_, err := dump.Write(cmd.Context(), cmd.OutOrStdout(), g.view(db), r)
				return err
			})
		},
	}
	keys.define(cmd)
	return cmd
}
