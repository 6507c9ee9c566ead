package tree

import (
	"cmp"
	"fmt"
	"maps"
	"sync/atomic"
	"syscall"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/memtable"
)

// A follower's tree differs from the writer's in two ways, both because the writer does not know of its
// readers. It keeps every file open. And each version has its own last committed write: the tables of
// a later version may lack what an earlier write's reader needs, so a snapshot pins its version.
//
// One goroutine at a time may call the methods in this file.

// HoldFiles opens the files of state that the current version lacks, for the next Replace. If it fails,
// those that it did open stay open for as long as later states list them.
func (t *Tree) HoldFiles(state *manifest.State) error {
	needed := maps.Collect(state.ImmutableFiles())
	if len(needed) > t.files.HoldLimit() {
		return fmt.Errorf("siftdb: a follower keeps every table open, and %s has %d where the limit is %d: %w",
			t.Folder.Dir, len(needed), t.files.HoldLimit(), syscall.EMFILE)
	}
	for name, file := range t.held {
		if _, listed := needed[name]; !listed {
			file.MarkObsolete()
			delete(t.held, name)
		}
	}
	for name := range t.Current().State().ImmutableFiles() {
		delete(needed, name)
	}
	for name := range state.ImmutableFiles() { // the top levels first, which are replaced soonest
		if _, lacking := needed[name]; lacking && t.held[name] == nil {
			file, err := t.files.Hold(t.Folder.Path(name))
			if err != nil {
				return layout.MissingIsCorrupt(t.Folder.Path(name), err)
			}
			t.held[name] = file
		}
	}
	return nil
}

// file returns a file that joins the tree. It is the one that HoldFiles has opened, if any.
func (t *Tree) file(name string) *filecache.File {
	if file := t.held[name]; file != nil {
		delete(t.held, name)
		return file
	}
	return t.files.File(t.Folder.Path(name))
}

// Replace makes the version that state describes the current one, and every write in its memtables visible.
func (t *Tree) Replace(state *manifest.State, memtables []*memtable.Versioned, h *history.History, manifestBytes uint64) {
	old := t.Current()
	v := t.newVersion(state, memtables, old)
	v.history, v.Committed, v.Dead = new(atomic.Pointer[history.History]), new(atomic.Uint64), new(deadrange.Cache)
	v.history.Store(h)
	v.Advance(v.lastWritten())
	t.nextNumber.Store(state.NextNumber)
	t.ManifestBytes.Store(manifestBytes)
	t.followed.Store(&state.Settings)
	t.current.Store(v)
	t.Changed.Notify()
	t.retireVersion(old, true)
}

// CurrentSettings returns the tree's Settings or, in a follower, the writer's, which may change while it follows.
// Any goroutine may call it.
func (t *Tree) CurrentSettings() manifest.Settings { return *cmp.Or(t.followed.Load(), &t.Settings) }

// Advance makes the writes up to seq visible in a follower's version.
func (v *Version) Advance(seq uint64) {
	v.Tree.Snapshots.Committed.Store(seq)
	v.Committed.Store(seq)
	v.Tree.Changed.Notify()
}
