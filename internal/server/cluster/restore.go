package cluster

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// StoreIn returns the folder from which to copy the store in dir. That is dir
// itself, unless dir is a member's and its node has stopped while it replaced the store.
func StoreIn(fsys vfs.FS, dir string) string {
	install := filepath.Join(dir, raftFolder, installFolder)
	if _, err := cmp.Or(fsys, vfs.OS()).Stat(install); err == nil {
		return install
	}
	return dir
}

// A LogEnd is the last entry of a member. Of two members, the one with the
// greater Term, or else the greater Index, has all that the other knows to have committed.
type LogEnd struct{ Index, Term uint64 }

// Detach makes an ordinary store of the one in dir, which is a copy of a member's. If original is that
// member's folder, the store first gets the rest of its Raft log. Nobody can tell which of those entries
// have been acknowledged, and the others belong to writes that may take effect.
func Detach(dir, original string, options *siftdb.Options) (_ LogEnd, err error) {
	var r replica
	if err := r.open(dir, options); err != nil {
		return LogEnd{}, err
	}
	db := r.db.Load()
	defer func() { err = errors.Join(err, db.Close()) }()
	if IsMember(options.FS, original) {
		if err := r.replayAll(options, filepath.Join(original, raftFolder, logFolder)); err != nil {
			return LogEnd{}, err
		}
	}
	return LogEnd(r.applied.entry()), db.DeleteRange(Records())
}

// replayAll applies what follows the store's last entry in the log in dir, whose node may be running.
func (r *replica) replayAll(options *siftdb.Options, dir string) error {
	db, err := siftdb.Open(dir, &siftdb.Options{FS: options.FS, EncryptionKey: options.EncryptionKey, Follow: true, CacheSize: -1})
	if err != nil {
		return err
	}
	defer db.Close()
	view := db.Snapshot()
	defer view.Close()
	log, err := loadLog(db, view)
	if err != nil {
		return err
	}
	if r.applied.Index >= log.base.Index && !log.holds(r.applied.entry()) {
		return nil // a checkpoint has overtaken the log
	}
	return r.replay(log, log.lastIndex())
}
