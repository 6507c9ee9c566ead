package feed

import (
	"sort"
	"sync"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// A logSet holds the logs in which a cursor stands. It is safe for concurrent use.
type logSet struct {
	tree *tree.Tree

	mu   sync.Mutex
	open map[uint64]*openLog // guarded by mu
	// index has about one place for each chunk that has been read of the log indexed, which is the
	// newest. So a new tail need not read all of that again. Both are guarded by mu.
	indexed uint64
	index   []place
}

// An openLog is a log that is open and held.
type openLog struct {
	number  uint64
	reader  *recovery.LogReader // stays before the first commit
	release func()              // ends the hold
	users   int                 // guarded by logSet.mu
}

// A place is an offset in a log, and the last write before it.
type place struct {
	seq    uint64
	offset int64
}

// acquire opens a log, unless it is open. The caller must release the result.
func (s *logSet) acquire(number uint64) (*openLog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[number] == nil {
		release := s.tree.FlushedLogs.Hold(number)
		reader, err := s.openFile(number)
		if err != nil {
			release()
			return nil, err
		}
		s.open[number] = &openLog{number: number, reader: reader, release: release}
	}
	s.open[number].users++
	return s.open[number], nil
}

// openFile opens a log that the manifest may no longer list.
func (s *logSet) openFile(number uint64) (*recovery.LogReader, error) {
	key, err := s.tree.Folder.FileKey(layout.Log, number)
	if err != nil {
		return nil, err
	}
	return recovery.OpenLog(s.tree.Folder, manifest.Log{Number: number, Key: key})
}

// share is acquire for a log that the caller has acquired.
func (s *logSet) share(log *openLog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log.users++
}

func (s *logSet) release(log *openLog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log.users--
	if log.users == 0 && s.open[log.number] == log {
		s.close(log)
	}
}

func (s *logSet) close(log *openLog) {
	delete(s.open, log.number)
	_ = log.reader.Close() // it was only read
	log.release()
}

func (s *logSet) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range s.open {
		s.close(log)
	}
}

// note adds a place to the index, unless that has one nearby, or is of a later log.
func (s *logSet) note(log *openLog, p place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if log.number > s.indexed {
		s.indexed, s.index = log.number, []place{p}
	} else if log.number == s.indexed && p.offset >= s.index[len(s.index)-1].offset+chunkBytes {
		s.index = append(s.index, p)
	}
}

// find returns the last known place of the log that is not past the write seq, or else its first.
func (s *logSet) find(log *openLog, seq uint64) place {
	s.mu.Lock()
	defer s.mu.Unlock()
	past := sort.Search(len(s.index), func(i int) bool { return s.index[i].seq > seq })
	if log.number == s.indexed && past > 0 {
		return s.index[past-1]
	}
	return place{log.reader.PreviousSeq(), log.reader.Offset()}
}
