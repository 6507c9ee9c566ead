package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/checkpoint"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

func newBackupCommand(g *globals) *cobra.Command {
	var update bool
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the store, or bring a copy up to date",
		Long: `Copy the store to a folder, which is then itself a store. A writer may go on meanwhile.

With --update the copy is independent and verified. If DIR holds an earlier backup
of this store, only what is new is copied, and DIR is whole at every moment.

Without it, DIR must be new or empty. On the same file system the copy then shares its
tables with the original through hard links. It takes little space, but is lost if the
disk fails. It is made at once and then verified, and is kept even if it has damage.`,
		SuggestFor: []string{"checkpoint", "copy", "snapshot"},
		Example: `  kvcli backup --update /mnt/backups/store
  kvcli backup before-upgrade`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !update {
				return g.checkpoint(cmd, args[0])
			}
			r, err := g.backUp(cmd, args[0])
			if err != nil {
				return err
			}
			return printLine(cmd, fmt.Sprintf("Backed up to %s as of position %s: copied %s, and kept %s.",
				args[0], r.Position, humanize.IBytes(r.BytesCopied), humanize.IBytes(r.BytesKept)))
		},
	}
	cmd.Flags().BoolVar(&update, "update", false, "make an independent copy, or bring the one in DIR up to date")
	return cmd
}

// checkpoint verifies the copy that it makes, since linking reads nothing and would pass damage on in silence.
func (g *globals) checkpoint(cmd *cobra.Command, to string) error {
	err := g.withProgress(cmd, readOnly, func() string { return "copying" }, func(ctx context.Context, db *siftdb.DB) error {
		return db.Checkpoint(ctx, to)
	})
	if err != nil {
		return err
	}
	copied := *g
	copied.dir = to
	return copied.longTask(cmd, readOnly, "verifying", func(ctx context.Context, db *siftdb.DB) (string, error) {
		if err := db.Verify(ctx); err != nil {
			return "", fmt.Errorf("the copy in %s was made, but not verified: %w", to, err)
		}
		return fmt.Sprintf("Backed up %s to %s.", humanize.IBytes(db.Stats().DiskBytes), to), nil
	})
}

func newRestoreCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "restore DIR",
		Short: "Verify a backup, and copy it to the store's folder",
		Long: `Verify the backup in DIR while copying it to the folder that --db names, which must be
new or empty. The backup is not changed.

DIR may also be the folder of a member of a cluster. The copy then belongs to no
cluster, and has every write in that member's Raft log.`,
		Example: "  kvcli --db data restore /mnt/backups/store",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if g.dir == "" || args[0] == "" {
				return errors.New("a folder's name is empty")
			}
			// Backup refuses any other folder that is not empty.
			if _, err := os.Stat(filepath.Join(g.dir, layout.Manifest)); err == nil {
				return fmt.Errorf("%s already holds a store; move it away, or name a new folder with --db", g.dir)
			}
			if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("there is no backup in %s", args[0])
			}
			if err := g.store.loadKey(cmd); err != nil { // once, for both folders
				return err
			}
			backup := *g
			backup.dir = cluster.StoreIn(nil, args[0])
			r, err := backup.backUp(cmd, g.dir)
			if err != nil {
				return err
			}
			detached, err := g.detach(cmd, args[0])
			if err != nil {
				return fmt.Errorf("the copy in %s may lack the cluster's last writes: %w", g.dir, err)
			}
			return printLine(cmd, fmt.Sprintf("Restored %s to %s, as of position %s.%s", humanize.IBytes(r.BytesCopied), g.dir, r.Position, detached))
		},
	}
}

// detach makes an ordinary store of a restored one, if that is a copy of a member's. It then returns a line to print.
func (g *globals) detach(cmd *cobra.Command, original string) (line string, _ error) {
	var found bool
	err := g.withStore(cmd, readOnly, func(db *siftdb.DB) error {
		return db.Scan(cluster.Records(), func(_, _ []byte) error { found = true; return nil })
	})
	if err != nil || !found {
		return "", err
	}
	options, err := g.store.optionsFor(cmd, g.dir, changeExisting)
	if err != nil {
		return "", err
	}
	end, err := cluster.Detach(g.dir, original, options)
	return fmt.Sprintf(" It has the cluster's writes up to term %d, entry %d.", end.Term, end.Index), err
}

func (g *globals) backUp(cmd *cobra.Command, to string) (report siftdb.BackupReport, _ error) {
	var p checkpoint.Progress
	status := func() string {
		if total := p.ToCopy.Load(); total > 0 && !p.Verifying.Load() {
			return fmt.Sprintf("copying %s of %s", progressBar(int64(p.Copied.Load()), int64(total)), humanize.IBytes(total))
		}
		return "verifying"
	}
	err := g.withProgress(cmd, readOnly, status, func(ctx context.Context, db *siftdb.DB) (err error) {
		report, err = private.API.Backup(ctx, db, to, &p)
		return err
	})
	return report, err
}
