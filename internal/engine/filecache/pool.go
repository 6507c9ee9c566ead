package filecache

import (
	"container/list"
	"sync"
)

// A pool lists the open files of the caches that keep to one limit together. Its lock
// is never held during a call of a file system.
type pool struct {
	mu    sync.Mutex
	files list.List // of *File, the next to be considered for closing first; guarded by mu
}

// process is the pool of the caches that have the default limit. Descriptors belong to the
// process, so a limit for each store would not keep many stores within them.
var process pool

func (p *pool) add(f *File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.element = p.files.PushBack(f)
}

// remove does nothing if f has left the pool.
func (p *pool) remove(f *File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.element != nil {
		p.files.Remove(f.element)
	}
}

// makeRoom closes files until fewer than limit are open. Caches that open files
// at the same moment may pass the limit by one each, until the next file is opened.
func (p *pool) makeRoom(limit int) {
	for f := p.takeVictim(limit); f != nil; f = p.takeVictim(limit) {
		f.replace(nil)
	}
}

// takeVictim removes the file to close, or returns nil if there is room. It uses the clock
// algorithm: a file that was read since it was last considered moves to the back of the list instead.
func (p *pool) takeVictim(limit int) *File {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.files.Len() < max(limit, 1) {
		return nil
	}
	for range p.files.Len() {
		if !p.files.Front().Value.(*File).recent.Swap(false) {
			break
		}
		p.files.MoveToBack(p.files.Front())
	}
	return p.files.Remove(p.files.Front()).(*File)
}
