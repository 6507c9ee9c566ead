package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// access is what a command may do to the store.
type access int

const (
	readOnly       access = iota // follows the store or, if it has too many tables for that, shares its lock
	followOnly                   // never takes a lock
	changeExisting               // fails rather than create a store
	changeOrCreate
)

// withStore opens the store as the flags say, calls use, and closes it.
func (g *globals) withStore(cmd *cobra.Command, mode access, use func(*siftdb.DB) error) error {
	db, err := g.openStore(cmd, mode)
	if err != nil {
		return err
	}
	err = use(db)
	if closeErr := db.Close(); closeErr != nil && !errors.Is(err, closeErr) {
		return errors.Join(err, closeErr)
	}
	return err
}

// openStore opens the store. If another process has locked it, openStore waits
// for up to --lock-wait.
func (g *globals) openStore(cmd *cobra.Command, mode access) (*siftdb.DB, error) {
	if g.dir == "" {
		return nil, errors.New("--db is empty; give it the store's folder")
	}
	if mode >= changeExisting && cluster.IsMember(nil, g.dir) {
		return nil, fmt.Errorf("%s is the folder of a member of a cluster, so only serve --node may change it; send writes to the cluster's leader", g.dir)
	}
	var db *siftdb.DB
	var tooMany bool
	err := g.retryWhileLocked(cmd.Context(), func() (err error) {
		options, err := g.store.optionsFor(cmd, g.dir, mode)
		if err != nil {
			return err
		}
		if db, err = siftdb.Open(g.dir, options); mode == readOnly && errors.Is(err, syscall.EMFILE) {
			tooMany = true
			options.Follow = false
			db, err = siftdb.Open(g.dir, options)
		}
		return err
	})
	if mode != changeOrCreate && errors.Is(err, fs.ErrNotExist) && !errors.Is(err, siftdb.ErrCorrupt) {
		return nil, fmt.Errorf("there is no store in %s; name one with --db, or start one with put or import", g.dir)
	}
	if err != nil && tooMany {
		return nil, fmt.Errorf("%w; to read it beside a writer, allow more open files than it has tables (ulimit -n, --max-open-files)", err)
	}
	return db, err
}

// retryWhileLocked calls open until it gets the store's lock or --lock-wait is over.
func (g *globals) retryWhileLocked(ctx context.Context, open func() error) error {
	deadline := time.Now().Add(g.store.lockWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := open()
		if !errors.Is(err, siftdb.ErrLocked) {
			return err
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("%s is locked by %s; let that finish, or wait longer with --lock-wait", g.dir, lockHolder(g.dir))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
