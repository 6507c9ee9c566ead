// Package tree holds the store's memtables and its levels of tables.
//
// A Version lists the memtables and tables at one time, and never changes.
// Readers load the current Version and take no lock. A change makes a new
// Version, records it in the manifest, and then makes it the current one.
//
// A memtable or a file is freed when the last version that holds it loses its last pin. Iterators and jobs
// pin a version. A lookup does not, since all readers would then write to one counter. It enters Tree.Lookups
// instead, and a change that drops anything keeps the old version pinned until the earlier lookups have left.
package tree

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/grace"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/deadrange"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/retire"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/sstable"
)

// Config is what a Tree needs besides its manifest.
type Config struct {
	Folder       layout.Folder
	Settings     manifest.Settings
	NoFilters    bool            // neither ask nor write tables' filters
	Cache        *cache.Cache    // may be nil, or shared with other trees
	Memory       *memory.Account // may be nil
	MaxOpenFiles int
	Logger       *slog.Logger
	History      *history.History // as of Open, or nil; see Version.History
	Follow       bool             // see follow.go
	SharesLocks  bool             // the file system can lock logs; see package retire

	// These are set only for a tree that takes writes.
	Handle        *folder.Handle // the locked Folder
	MemtableBytes uint64
}

// A Tree holds a store's current Version, and what all its versions share. It is
// safe for concurrent use.
type Tree struct {
	Config
	files     *filecache.Cache
	held      map[string]*filecache.File // by name, from HoldFiles until Replace
	current   atomic.Pointer[Version]    // nil once closed
	failure   atomic.Pointer[error]
	onFailure atomic.Pointer[func()]
	Snapshots snapshot.List
	Dead      deadrange.Cache // a follower has one for each version instead
	Counters  [cpu.Stripes]Counters

	// Lookups has the readers that use a version without a pin.
	Lookups       grace.Domain
	memtableRefs  refCounts[*memtable.Versioned]
	tableRefs     refCounts[*Table]
	valueFileRefs refCounts[*openValueFile]

	// Changed is notified when a commit becomes visible, a log is started, or no more of either can be expected.
	// MarkDue is notified when the store's mark may be out of date.
	Changed, MarkDue Signal

	nextNumber atomic.Uint64
	// ManifestBytes is the manifest's size. TreeBytesWritten counts what went
	// into any of the store's files.
	ManifestBytes, TreeBytesWritten atomic.Uint64
	// HistoryBytes is the size of the history that this process has saved.
	HistoryBytes atomic.Uint64
	history      atomic.Pointer[history.History] // a follower has one for each version instead
	// followed is what the writer's manifest last said, in a follower. See CurrentSettings.
	followed atomic.Pointer[manifest.Settings]

	swapMu       sync.Mutex                  // held while the current version is replaced; taken after editMu
	editMu       sync.Mutex                  // held through an edit
	manifestFile atomic.Pointer[fs.FileInfo] // identifies the manifest that was saved last; written under editMu
	unsynced     atomic.Bool                 // the manifest's name is not durable yet; written under editMu

	obsolete    retire.Files
	FlushedLogs retire.Logs
	logsInUse   chan struct{} // holds a token during WithLogs
	Suspects    damage.Suspects
}

// New returns the tree that state describes, with a memtable for each of its logs.
func New(c Config, state *manifest.State, memtables []*memtable.Versioned) *Tree {
	t := &Tree{Config: c, files: filecache.New(c.Folder.FS, c.MaxOpenFiles), held: map[string]*filecache.File{}}
	t.Changed, t.MarkDue = NewSignal(), NewSignal()
	t.logsInUse = make(chan struct{}, 1)
	t.obsolete = retire.Files{Folder: c.Folder, Logger: c.Logger, Safe: t.mayRemove}
	t.FlushedLogs = retire.Logs{Files: &t.obsolete, MemtableBytes: int64(c.MemtableBytes), Follow: c.Follow, SharesLocks: c.SharesLocks}
	if c.History != nil {
		t.FlushedLogs.KeepBytes = c.History.KeepBytes
	}
	t.history.Store(c.History)
	t.nextNumber.Store(state.NextNumber)
	v := t.newVersion(state, memtables, new(Version))
	t.current.Store(v)
	t.Snapshots.Committed.Store(v.lastWritten())
	t.Snapshots.Clock.Restore(state.Clock, v.lastWritten())
	return t
}

// newVersion returns the version that state describes. It shares the open files of old that state also lists.
func (t *Tree) newVersion(state *manifest.State, memtables []*memtable.Versioned, old *Version) *Version {
	open := map[uint64]*Table{}
	for _, table := range slices.Concat(old.Levels[:]...) {
		open[table.Number] = table
	}
	v := &Version{Tree: t, Memtables: memtables, Logs: state.Logs, Losses: state.Losses, FlushedSeq: state.FlushedSeq}
	for level, tables := range state.Tables {
		for _, meta := range tables {
			table := open[meta.Number]
			if table == nil {
				table = t.openTable(&Table{Table: meta})
			}
			v.Levels[level] = append(v.Levels[level], table)
		}
	}
	for _, meta := range state.ValueFiles {
		if f := findValueFile(old.ValueFiles, meta.Number); f != nil {
			v.ValueFiles = append(v.ValueFiles, ValueFile{meta, f.openValueFile})
		} else {
			v.ValueFiles = append(v.ValueFiles, t.openValueFile(meta))
		}
	}
	v.init()
	t.chooseFilters(v)
	return v
}

// openTable gives table its Reader, and returns it.
func (t *Tree) openTable(table *Table) *Table {
	path := t.Folder.Numbered(layout.Table, table.Number)
	table.file = t.file(layout.Table.Name(table.Number))
	file := page.NewReader(table.file, path, table.Size, table.Key)
	table.Reader, table.Sections = sstable.NewReader(engine.Only, file, &table.Properties, t.Cache)
	table.Sections.Owner.Account = t.Memory
	return table
}

// Current returns the current version, or nil after Close. Its tables' files may
// be removed and its memtables' arenas freed at any time, so a caller that reads
// them must have entered Lookups, or needs Pin instead.
func (t *Tree) Current() *Version { return t.current.Load() }

// Pin returns the current version, whose files stay until Unpin.
func (t *Tree) Pin() (*Version, error) {
	for {
		v := t.current.Load()
		if v == nil {
			return nil, base.ErrClosed
		}
		if v.TryPin() {
			return v, nil
		}
	}
}

// PinTables is Pin for long work that needs no memtable. The version that it
// returns has no memtables, so that it does not keep flushed ones in memory.
func (t *Tree) PinTables() (*Version, error) {
	v, err := t.Pin()
	if err != nil {
		return nil, err
	}
	defer v.Unpin()
	tables := &Version{Tree: t, Levels: v.Levels, ValueFiles: v.ValueFiles, Losses: v.Losses}
	tables.init()
	return tables, nil
}

// PinTemporary returns a pinned version of one table, which is no part of the tree. Its Unpin removes the file.
func (t *Tree) PinTemporary(table *manifest.Table) *Version {
	v := &Version{Tree: t, Levels: Levels{{t.openTable(&Table{Table: table})}}}
	v.init()
	return v
}

// NewNumber returns a number for a new file.
func (t *Tree) NewNumber() uint64 { return t.nextNumber.Add(1) - 1 }

// RecordFailure returns err. If err matches ErrFailed, the tree remembers it, and
// the store takes no more writes.
func (t *Tree) RecordFailure(err error) error {
	if err != nil && errors.Is(err, base.ErrFailed) {
		if failure := err; t.failure.CompareAndSwap(nil, &failure) {
			t.Logger.Error("the store has failed", "error", err)
			if fn := t.onFailure.Load(); fn != nil {
				(*fn)()
			}
			t.Changed.Notify()
		}
	}
	return err
}

// OnFailure has RecordFailure call fn when it remembers an error. Its caller may hold any lock.
func (t *Tree) OnFailure(fn func()) { t.onFailure.Store(&fn) }

// Err returns the error that RecordFailure remembered, if any.
func (t *Tree) Err() error {
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Close closes the files, waits for the lookups, and frees all memory but the memtables
// that are still pinned. No Apply may be running.
func (t *Tree) Close() {
	t.obsolete.Close()
	last := t.current.Swap(nil)
	t.files.Close()
	if last != nil {
		t.Lookups.Wait()
		last.Unpin()
		for _, table := range t.tableRefs.held() { // an iterator may never be closed
			table.Sections.DropIndexes()
		}
	}
}

// Filtered reports whether lookups ask a filter before they read t.
func (t *Tree) Filtered(table *Table) bool { return !t.NoFilters && table.Sections.Filtered() }
