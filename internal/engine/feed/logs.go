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
	// closed has the number and the index of the newest log that has been closed, so
	// that a new tail need not read all of the active log again. It is guarded by mu.
	closed openLog
}

// An openLog is a log that is open and held.
type openLog struct {
	number  uint64
	reader  *recovery.LogReader // stays before the first commit
	release func()              // ends the hold

	users int     // guarded by logSet.mu
	index []place // about one for each chunk that has been read; guarded by logSet.mu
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
		index := []place{{reader.PreviousSeq(), reader.Offset()}}
		if s.closed.index != nil && s.closed.number == number {
			index = s.closed.index
		}
		s.open[number] = &openLog{number: number, reader: reader, release: release, index: index}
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
	if log.number >= s.closed.number {
		s.closed = openLog{number: log.number, index: log.index}
	}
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

// note adds a place to the log's index, unless that has one nearby.
func (s *logSet) note(log *openLog, p place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.offset >= log.index[len(log.index)-1].offset+chunkBytes {
		log.index = append(log.index, p)
	}
}

// find returns the last known place of the log that is not past the write seq, or else its first.
func (s *logSet) find(log *openLog, seq uint64) place {
	s.mu.Lock()
	defer s.mu.Unlock()
	past := sort.Search(len(log.index), func(i int) bool { return log.index[i].seq > seq })
	return log.index[max(past-1, 0)]
}
