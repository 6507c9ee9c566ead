package crash

import (
	"slices"
	"sync"
)

// A history lists the states that a store has passed through, and records which
// of them are durable. The workload writes it, and any goroutine may read it.
type history struct {
	mu sync.Mutex // guards the fields below
	guarantee
	// current is the index of the state that readers see. Any later state belongs
	// to a write that is in flight or that failed.
	current int
}

// A guarantee says which states a store may be in after a crash at a given moment.
type guarantee struct {
	states     []state
	synced     int // a power cut leaves states[synced] or a later one
	written    int // the death of the process leaves states[written] or a later one
	secrets    secrets
	rekeying   bool // a Rekey has begun, and none has returned nil since
	checkpoint checkpoint
	backup     backup
	mirror     mirror
	// revision counts the changes of the history, so that one number stands for all of the above.
	revision int
}

// A checkpoint describes the latest one.
type checkpoint struct {
	dir      string // empty if there is none
	contents state
	secrets  secrets
	finished bool
}

func emptyStore() guarantee { return guarantee{states: []state{{}}, secrets: secrets{0}} }

// afterKill returns the states that Open may find after the process dies without a
// power cut.
func (p guarantee) afterKill() []state { return p.states[p.written:] }

// withPowerCut returns the weaker guarantee that holds after a power cut.
func (p guarantee) withPowerCut() guarantee {
	p.written = p.synced
	return p
}

func (h *history) now() guarantee {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.guarantee
	p.states = slices.Clip(p.states)
	return p
}

func (h *history) change(fn func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fn()
	h.revision++
}

// propose adds s to the states that a crash may leave. accept then makes the last
// proposed state the one that readers see.
func (h *history) propose(s state) { h.change(func() { h.states = append(h.states, s) }) }
func (h *history) accept()         { h.change(func() { h.current = len(h.states) - 1 }) }
func (h *history) markWritten()    { h.change(func() { h.written = h.current }) }
func (h *history) markSynced()     { h.change(func() { h.written, h.synced = h.current, h.current }) }

func (h *history) visible() state { return h.states[h.current] }
