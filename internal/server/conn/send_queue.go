package conn

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/server/memory"
)

const (
	// chunkBytes is the unit in which unsent bytes are stored and written.
	chunkBytes = 64 << 10
	// stallTimeout is how long a client may read nothing while the server is waiting for it
	// to read. TCP shows that it has read only once it has emptied a part of its receive
	// buffer, which on Linux can be 400 KB.
	stallTimeout = 10 * time.Second
)

// ErrNotReading means that a client was disconnected because it had stopped
// reading its replies.
var ErrNotReading = errors.New("too many replies are unread")

// sendQueue is a connection whose Write never blocks. Bytes that the kernel
// does not accept at once are queued, and a goroutine sends them and exits when
// the queue is empty. So a client can send a whole pipeline before it reads any
// reply, and no client can block a goroutine that writes to it.
type sendQueue struct {
	*socket
	share    *memory.Share
	progress chan struct{} // signalled whenever unsent falls or err is set

	mu     sync.Mutex
	chunks []chunk // guarded by mu
	unsent int     // guarded by mu; bytes queued or being written; positive while drain runs
	err    error   // guarded by mu; the first write error
}

// A chunk is a part of the queue. Its capacity counts as the client's memory until all of it is sent.
type chunk struct {
	data []byte
	sent int
}

func newSendQueue(conn net.Conn, share *memory.Share) *sendQueue {
	return &sendQueue{socket: newSocket(conn), share: share, progress: make(chan struct{}, 1)}
}

// Write drops the client if there is no memory for what must be queued.
func (q *sendQueue) Write(b []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return 0, q.err
	}
	rest, idle := b, q.unsent == 0
	if idle {
		rest = b[q.tryWrite(b):]
	}
	if q.err = q.enqueue(rest); q.err != nil {
		q.share.Drop()
	}
	if idle && q.unsent > 0 {
		go q.drain()
	}
	return len(b), q.err
}

// enqueue copies b into chunks, which grow with the queue. The caller holds q.mu.
func (q *sendQueue) enqueue(b []byte) error {
	for len(b) > 0 {
		if n := len(q.chunks); n == 0 || len(q.chunks[n-1].data) == cap(q.chunks[n-1].data) {
			size := min(max(len(b), q.unsent), chunkBytes)
			if err := q.share.NoWait().Reserve(size); err != nil {
				return err
			}
			q.chunks = append(q.chunks, chunk{data: make([]byte, 0, size)})
		}
		last := &q.chunks[len(q.chunks)-1]
		n := min(len(b), cap(last.data)-len(last.data))
		last.data, b = append(last.data, b[:n]...), b[n:]
		q.unsent += n
	}
	return nil
}

func (q *sendQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.unsent > 0 {
		first := q.chunks[0]
		q.mu.Unlock()
		n, err := q.writeSome(first.data[first.sent:])
		q.mu.Lock()
		if err != nil {
			q.err, n = err, q.unsent
		}
		if n > 0 {
			q.discard(n)
		}
	}
}

// discard removes the first n unsent bytes. The caller holds q.mu.
func (q *sendQueue) discard(n int) {
	q.unsent -= n
	for n > 0 {
		first := &q.chunks[0]
		part := min(n, len(first.data)-first.sent)
		first.sent += part
		n -= part
		if first.sent == len(first.data) {
			q.share.Release(cap(first.data))
			q.chunks[0], q.chunks = chunk{}, q.chunks[1:]
		}
	}
	select {
	case q.progress <- struct{}{}:
	default:
	}
}

func (q *sendQueue) backlog() (unsent int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.unsent, q.err
}

// waitUntilAtMost waits until at most limit() bytes are unsent. If the client
// reads nothing for stallTimeout, it closes the connection and returns
// ErrNotReading. Only one goroutine may call it at a time.
func (q *sendQueue) waitUntilAtMost(limit func() int64) error {
	for stalled := false; ; {
		if unsent, err := q.backlog(); unsent == 0 || int64(unsent) <= limit() {
			return err
		}
		if stalled {
			q.Close()
			return ErrNotReading
		}
		select {
		case <-q.progress:
		case <-time.After(stallTimeout):
			stalled = true
		}
	}
}
