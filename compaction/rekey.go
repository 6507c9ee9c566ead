package compaction

import "github.com/siftdb/siftdb/internal/engine/tree"

// rekey returns a job that rewrites a file which does not have the store's key.
// Value files come first, since emptying them rewrites tables too.
func (s *search) rekey() *Compaction {
	if job := s.emptyWorst(0, func(f tree.ValueFile) bool { return !s.Key.Owns(f.Key) }); job != nil {
		return job
	}
	for level, tables := range s.levels {
		for i, t := range tables {
			if s.Key.Owns(t.Key) {
				continue
			}
			if job := s.rewrite("new key", level, tables[i:i+1]); s.mayRun(job) {
				return job
			}
		}
	}
	return nil
}
