package recovery

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/wal"
)

// Loaded is what a locked folder holds.
type Loaded struct {
	State   *manifest.State  // without a blank log
	History *history.History // nil if the store has none that accounts for all its writes
	// HistoryDamage is why NextHistory could not read the old one.
	HistoryDamage error
	Mark          *mark.Mark // the last writer's, or the zero Mark
	ManifestBytes uint64
	ReserveBytes  uint64
	LogBytes      int64                 // where the records of the last log end
	Memtables     []*memtable.Versioned // one for each log
	// Clean says that there is at most one log, and that it ends where the manifest
	// says it was synced. Otherwise some replayed writes may be only in the page
	// cache, and must be flushed before the store takes new ones. A log that has
	// another name, as after cp -al, is not clean either: another store may append to it.
	Clean bool
	// Orphans names the numbered files in the folder that State does not list, and a history that a change of key has left.
	Orphans []string

	logs LogOptions
	// tooLarge has, by their numbers, the logs whose memtables are empty because their writes did not fit.
	tooLarge map[uint64]wal.Config
}

// LogOptions says how to replay logs.
type LogOptions struct {
	Memory        *memory.Account // may be nil
	MemtableBytes int
	// InPieces says that the caller will flush the logs that do not fit the memory limit with Pieces.
	InPieces bool
}

// Load reads a locked folder's manifest and replays its logs. It changes nothing.
// A folder without a store gives an empty store.
func Load(folder layout.Folder, logs LogOptions) (*Loaded, error) {
	names, err := folder.FS.List(folder.Dir)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, layout.Manifest) {
		return &Loaded{State: &manifest.State{Settings: manifest.Defaults, NextNumber: 1}, Mark: new(mark.Mark), Clean: true}, checkUnused(folder, names)
	}
	l := &Loaded{logs: logs, tooLarge: map[uint64]wal.Config{}}
	if l.State, l.ManifestBytes, err = loadManifest(folder, names); err != nil {
		return nil, err
	}
	if err := checkFiles(folder, l.State, names); err != nil {
		return nil, err
	}
	if slices.Contains(names, layout.Reserve) {
		if info, err := folder.FS.Stat(folder.Path(layout.Reserve)); err == nil { // otherwise it is made anew
			l.ReserveBytes = uint64(info.Size())
		}
	}
	if l.State.Logs, err = l.loadLogs(folder); err != nil {
		return nil, err
	}
	l.Orphans = Unlisted(l.State, names)
	if slices.Contains(names, layout.NextHistory) {
		l.Orphans = append(l.Orphans, layout.NextHistory)
	}
	return l, nil
}

// LoadLogs is Load for a folder that has a manifest, without the check of its tables and value files.
// The state is the manifest's, even if that lists a blank log.
func LoadLogs(folder layout.Folder) (l *Loaded, err error) {
	l = new(Loaded)
	if l.State, l.ManifestBytes, err = manifest.Load(folder); err != nil {
		return nil, err
	}
	_, err = l.loadLogs(folder)
	return l, err
}

// History returns the history of the store that state describes, or nil. One that
// is damaged counts as none, since it holds no data. Verify reports that.
func History(folder layout.Folder, state *manifest.State) (*history.History, error) {
	if state.StaleHistory {
		return nil, nil
	}
	h, err := history.Load(folder)
	if errors.Is(err, base.ErrCorrupt) {
		return nil, nil
	}
	return h, err
}

// LastSeq returns the store's last write.
func (l *Loaded) LastSeq() uint64 {
	if len(l.Memtables) == 0 {
		return l.State.FlushedSeq
	}
	return l.Memtables[len(l.Memtables)-1].LastSeq()
}

// loadLogs reads the history and the mark. It replays the logs that have been started, and returns them.
func (l *Loaded) loadLogs(folder layout.Folder) (logs []manifest.Log, err error) {
	if l.History, err = History(folder, l.State); err != nil {
		return nil, err
	}
	found, err := mark.LoadIntact(folder)
	if err != nil {
		return nil, err
	}
	l.Mark = found.In(l.History)
	if logs, err = StartedLogs(folder, l.State.Logs, l.Mark); err != nil {
		return nil, err
	}
	l.Clean = len(logs) <= 1
	for i, log := range logs {
		path := folder.Numbered(layout.Log, log.Number)
		config := LogConfig(folder, l.Mark.Extend(log))
		config.Sealed = i < len(logs)-1
		mem, err := l.loadLog(path, config)
		if err != nil {
			return nil, err
		}
		info, err := folder.FS.Stat(path)
		if err != nil {
			return nil, err
		}
		l.Memtables = append(l.Memtables, mem)
		l.Clean = l.Clean && info.Size() == log.Synced && !hasOtherNames(info) && len(l.tooLarge) == 0
	}
	return logs, nil
}

func hasOtherNames(info fs.FileInfo) bool {
	links, ok := info.Sys().(interface{ HasOtherNames() bool })
	return ok && links.HasOtherNames()
}

// listed returns the names of the files that state lists, in order.
func listed(state *manifest.State) (names []string) {
	for _, log := range state.Logs {
		names = append(names, layout.Log.Name(log.Number))
	}
	for name := range state.ImmutableFiles() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Unlisted returns those of names that are numbered files which state does not list.
func Unlisted(state *manifest.State, names []string) []string {
	needed := listed(state)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, named := slices.BinarySearch(needed, name)
		return named || !numbered(name)
	})
}

// checkFiles checks that every file that the manifest names exists.
func checkFiles(folder layout.Folder, state *manifest.State, names []string) error {
	for _, name := range listed(state) {
		if _, exists := slices.BinarySearch(names, name); !exists {
			return layout.MissingIsCorrupt(folder.Path(name), fs.ErrNotExist)
		}
	}
	return nil
}
