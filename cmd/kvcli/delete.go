package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
)

func newDeleteCommand(g *globals) *cobra.Command {
	var keys rangeFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "delete KEY... | --prefix P | --from A --to B | --all",
		Short: "Delete keys, or a range of them",
		Long: `Delete keys, or a range of them, in one atomic write. It is not an error if a key
is already absent. If much of the store is deleted, the command waits until
compaction has freed the space.`,
		SuggestFor: []string{"rm", "remove"},
		Example: `  kvcli delete greeting logo
  kvcli delete --prefix session:
  kvcli delete --from log/2024 --to log/2025
  kvcli delete --bucket cache --all`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkDeleteFlags(cmd, len(args) > 0, all); err != nil {
				return err
			}
			batch, err := g.deleteBatch(args, keys, all)
			if err != nil {
				return err
			}
			return g.withStore(cmd, changeExisting, func(db *siftdb.DB) error {
				g.warnOfEscapedKeys(cmd, db, args...)
				g.warnOfEscapedRange(cmd, db, keys)
				if err := db.Write(batch); err != nil {
					return err
				}
				// Wait for compaction, or the store would close before it had freed the space.
				err := db.Settle(cmd.Context())
				if base.IsDiskFull(err) {
					warn(cmd, "the keys are deleted, but the disk is too full for a compaction that is due; to free more space, delete more")
					return nil
				}
				return err
			})
		},
	}
	keys.define(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every key")
	cmd.MarkFlagsRequiredTogether("from", "to")
	return cmd
}

// checkDeleteFlags refuses flags that could delete more than the user meant, such
// as an empty --prefix that comes from an unset shell variable.
func checkDeleteFlags(cmd *cobra.Command, hasKeys, all bool) error {
	flags := cmd.Flags()
	for _, name := range []string{"prefix", "from", "to"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; to delete every key use --all", name)
		}
	}
	ways := 0
	for _, chosen := range []bool{hasKeys, flags.Changed("prefix"), flags.Changed("from"), all} {
		if chosen {
			ways++
		}
	}
	if ways != 1 {
		return errors.New("say what to delete in one way: keys, --prefix P, --from A --to B, or --all")
	}
	return nil
}

func (g *globals) deleteBatch(args []string, keys rangeFlags, all bool) (*siftdb.Batch, error) {
	batch := new(siftdb.Batch)
	var w siftdb.Writer = batch
	if g.bucket != "" {
		w = batch.Bucket(g.bucket)
	}
	if all {
		return batch, w.DeleteAll()
	}
	if len(args) == 0 {
		r, err := keys.parse(g)
		if err != nil {
			return nil, err
		}
		return batch, w.DeleteRange(r)
	}
	for _, arg := range args {
		key, err := g.parseKey(arg)
		if err == nil {
			err = w.Delete(key)
		}
		if err != nil {
			return nil, err
		}
	}
	return batch, nil
}
