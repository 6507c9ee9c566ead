package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/jsonl"
)

func newWatchCommand(g *globals) *cobra.Command {
	var keys rangeFlags
	var after siftdb.Position
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Print each change as it is committed",
		Long: `Print each change as a line of JSON, once it is durable, until Ctrl-C.

"op" is put, delete or delete_range. The other fields are those of export, and a
range has "start" and "end" unless it is open on that side. The changes of one
commit share a "position". Give that to --after to resume after the commit;
--after 0 is the beginning.

To resume, the store must have been written with --keep-changes. Without that,
a watcher that falls four memtables behind ends with an error too.`,
		SuggestFor: []string{"tail", "follow", "monitor", "changes"},
		Example: `  kvcli serve --keep-changes 1GiB
  kvcli watch --prefix user:
  kvcli watch --after 5f0c1e9a7b3d2c48-1042`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := keys.parse(g)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			err = g.withStore(cmd, followOnly, func(db *siftdb.DB) error {
				if !cmd.Flags().Changed("after") {
					after = db.Position()
				}
				out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
				return db.Watch(ctx, after, g.storedRange(r), func(at siftdb.Position, commit *siftdb.Batch) error {
					return g.printCommit(out, at.String(), commit)
				})
			})
			if errors.Is(err, siftdb.ErrChangesGone) {
				return fmt.Errorf("%w; to start again, read the keys from a backup --update, and watch after its position; a larger --keep-changes keeps older positions", err)
			}
			return err
		},
	}
	keys.define(cmd)
	cmd.Flags().Var(textFlag{&after}, "after", "start after this `POSITION` (default: now)")
	return cmd
}

func (g *globals) printCommit(out *bufio.Writer, position string, commit *siftdb.Batch) error {
	prefix := g.storedKey(nil)
	for c := range commit.All() {
		line := fmt.Appendf(out.AvailableBuffer(), `{"position":%q,"op":`, position)
		switch c.Kind {
		case siftdb.ChangePut:
			line = jsonl.AppendRowFields(append(line, `"put",`...), jsonl.Row{Key: c.Key[len(prefix):], Value: c.Value, Expiry: c.Expiry})
		case siftdb.ChangeDelete:
			line = jsonl.AppendField(append(line, `"delete",`...), "key", c.Key[len(prefix):])
		case siftdb.ChangeDeleteRange:
			if line = append(line, `"delete_range"`...); !bytes.Equal(c.Range.Start, g.storedKey([]byte{0})) { // no key is below that one
				line = appendBound(line, "start", c.Range.Start, prefix)
			}
			line = appendBound(line, "end", c.Range.End, prefix)
		}
		_, _ = out.Write(append(line, "}\n"...)) // Flush returns the error
	}
	return out.Flush()
}

// appendBound appends a bound of a range as the bucket with this prefix has it, unless it is open there.
func appendBound(line []byte, name string, bound, prefix []byte) []byte {
	if len(bound) <= len(prefix) {
		return line
	}
	return jsonl.AppendField(append(line, ','), name, bound[len(prefix):])
}
