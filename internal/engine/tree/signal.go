package tree

// A Signal wakes the one goroutine that receives from it. Notifications that come before it looks count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never waits, and costs next to nothing while an earlier notification is still pending.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
