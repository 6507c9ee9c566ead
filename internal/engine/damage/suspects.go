package damage

import (
	"errors"
	"slices"
	"sync"
)

// maxNoted bounds the list of damage that reads have met.
const maxNoted = 100

// Suspects holds the losses that reads have met. They are not recorded, since the damaged file still speaks for itself.
type Suspects struct {
	mu     sync.Mutex
	losses []*Loss // guarded by mu
}

// Note returns err, the error of a read. If that is a loss, and not one of the recorded ones, it becomes a suspect.
func (s *Suspects) Note(err error, losses []*Loss) error {
	loss, ok := errors.AsType[*Loss](err)
	if !ok {
		return err
	}
	// A damaged value may have been moved since. Its record names the file in which it went bad.
	for _, recorded := range losses {
		if recorded == loss || recorded.OnlyValue && loss.OnlyValue && sameSpan(recorded, loss) {
			return &recorded.Cause
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := slices.ContainsFunc(s.losses, func(l *Loss) bool { return sameSpan(l, loss) })
	if !known && len(s.losses) < maxNoted {
		s.losses = append(s.losses, loss)
	}
	return &loss.Cause
}

// All returns the suspects.
func (s *Suspects) All() []*Loss {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.losses)
}

// Remove forgets a loss that reads no longer meet.
func (s *Suspects) Remove(loss *Loss) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.losses = slices.DeleteFunc(s.losses, func(l *Loss) bool { return l == loss })
}
