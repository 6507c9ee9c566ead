package siftdb

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/siftdb/siftdb/internal/base/layout"
)

var errMember = fmt.Errorf("%w: its folder is that of a member of a cluster, so only its node may change it; send writes to the cluster's leader", ErrReadOnly)

// openIfMember opens the store of a member of a cluster for reading. For any other folder it returns nil and no error.
func openIfMember(dir string, opts *Options) (*DB, error) {
	o, err := opts.complete()
	if err != nil || o.ReadOnly {
		return nil, err
	}
	if f, err := o.folder(dir); err != nil || !f.HasRaftLog() {
		return nil, err
	}
	o.ReadOnly = true
	db, err := openWithClock(dir, &o, nil)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrCorrupt):
		return nil, nil
	case err != nil || db.isMember():
		return db, err
	}
	return nil, db.Close()
}

// isMember asks the store too, since a program may keep a Raft log of its own beside an ordinary store.
func (db *DB) isMember() bool {
	if !(layout.Folder{FS: db.fs, Dir: db.folder.Dir}).HasRaftLog() {
		return false
	}
	_, err := db.Get([]byte(layout.MembershipKey))
	return !errors.Is(err, ErrNotFound)
}

// readOnlyError says why a store without a pipeline refuses a change.
func (db *DB) readOnlyError() error {
	if db.isMember() {
		return errMember
	}
	return ErrReadOnly
}
