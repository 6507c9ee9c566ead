package main

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cli/importer"
	"github.com/siftdb/siftdb/internal/cli/memlimit"
)

func newPutCommand(g *globals) *cobra.Command {
	var ttl ttlFlag
	var until time.Time
	cmd := &cobra.Command{
		Use:        "put KEY [VALUE]",
		Short:      "Store a value, or standard input, under a key",
		SuggestFor: []string{"set", "insert"},
		Example: `  kvcli put greeting hello
  kvcli put session:42 alice --ttl 30m
  kvcli put logo < logo.png
  kvcli put -- balance -5`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := g.parseKey(args[0])
			if err != nil {
				return err
			}
			// Read the value before opening the store, so that the store is not locked while a slow pipe is read.
			value, err := g.valueToPut(cmd, args[1:])
			if err != nil {
				return err
			}
			return g.withStore(cmd, changeOrCreate, func(db *siftdb.DB) error {
				g.warnOfEscapedKeys(cmd, db, args[0])
				if ttl > 0 {
					return g.view(db).PutTTL(key, value, time.Duration(ttl))
				}
				return g.view(db).PutUntil(key, value, until)
			})
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "expire after `TIME`, such as 90s, 1h or 7d")
	cmd.Flags().TimeVar(&until, "until", time.Time{}, []string{time.RFC3339}, "expire at `WHEN`, such as 2030-01-31T12:00:00Z")
	cmd.MarkFlagsMutuallyExclusive("ttl", "until")
	return cmd
}

func (g *globals) valueToPut(cmd *cobra.Command, args []string) ([]byte, error) {
	if len(args) > 0 {
		return g.parseBytes(args[0])
	}
	if isTerminal(cmd.InOrStdin()) {
		cmd.PrintErrln("Type the value, then Ctrl-D.")
	}
	memory := memlimit.Current()
	maxSize := importer.MaxValueSize(g.store.memoryForData(memory))
	limit := maxSize
	if g.hex {
		limit = 3 * limit // two digits and a space for each byte
	}
	value, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), int64(limit)+1))
	if err == nil && g.hex && len(value) <= limit {
		value, err = g.parseBytes(strings.Map(dropSpace, string(value)))
	}
	if len(value) <= maxSize {
		return value, err
	}
	err = fmt.Errorf("the value is too large: the limit is %s", humanize.IBytes(uint64(maxSize)))
	if maxSize < siftdb.MaxValueSize {
		err = fmt.Errorf("%w, because only %s", err, memory)
	}
	return nil, err
}

func dropSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return -1
	}
	return r
}
