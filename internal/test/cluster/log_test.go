package cluster

import (
	"strings"
	"sync"
)

// A sharedText is a strings.Builder that is safe for concurrent use. It holds the log of a process.
type sharedText struct {
	mu   sync.Mutex
	text strings.Builder // guarded by mu
}

func (s *sharedText) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(b)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
