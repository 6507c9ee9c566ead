package command

import (
	"cmp"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

// Limits bounds the memory and the time that clients can make the server use.
type Limits struct {
	Clients        int   // clients connected at once
	Arguments      int   // arguments in one request
	RequestBytes   int   // the size of a request, and of a reply
	QueuedCommands int   // commands in a transaction; also keys that one client watches
	UnreadBytes    int64 // the size of the replies that one client has not read yet
	TrackedKeys    int   // keys in the tracking table, for all clients together
	ClientMemory   int64 // the bytes that all clients together make the process take
	// TransactionTime is how long one EXEC, or one command with many items of a filter, may keep other clients' writes waiting.
	TransactionTime time.Duration
}

// DefaultLimits allows a request to carry the largest value that the store
// accepts.
var DefaultLimits = Limits{
	Clients:         10_000,
	Arguments:       1 << 20,
	RequestBytes:    siftdb.MaxValueSize + 1<<20,
	QueuedCommands:  100_000,
	UnreadBytes:     128 << 20,
	TrackedKeys:     1_000_000,
	ClientMemory:    1 << 30,
	TransactionTime: 3 * time.Second,
}

// The limits for an unauthenticated client are just large enough for a
// handshake.
const (
	authTimeout                = 10 * time.Second
	unauthenticatedUnreadBytes = 64 << 10
)

var unauthenticatedRequest = resp.Limits{Arguments: 10, ArgumentBytes: 16 << 10, RequestBytes: 32 << 10}

// WithDefaults returns l with each zero field taken from DefaultLimits, and with no limit above what
// ClientMemory can hold. A request needs half as much again while its buffer grows, tracked keys get a quarter,
// and idle connections three quarters. Without that last bound, each new connection would drop an old one.
func (l Limits) WithDefaults(usesTLS bool) Limits {
	l.ClientMemory = cmp.Or(l.ClientMemory, DefaultLimits.ClientMemory)
	usable := memory.Usable(l.ClientMemory)
	idleBytes := int64(bytesPerConnection(usesTLS) + idleBufferBytes)
	within := func(limit int, most int64) int { return int(min(int64(limit), most)) }
	return Limits{
		Clients:         within(cmp.Or(l.Clients, DefaultLimits.Clients), usable/4*3/idleBytes),
		Arguments:       cmp.Or(l.Arguments, DefaultLimits.Arguments),
		RequestBytes:    within(cmp.Or(l.RequestBytes, DefaultLimits.RequestBytes), usable/3*2),
		QueuedCommands:  cmp.Or(l.QueuedCommands, DefaultLimits.QueuedCommands),
		UnreadBytes:     cmp.Or(l.UnreadBytes, DefaultLimits.UnreadBytes),
		TrackedKeys:     within(cmp.Or(l.TrackedKeys, DefaultLimits.TrackedKeys), usable/4/tracking.KeyBytes),
		ClientMemory:    l.ClientMemory,
		TransactionTime: cmp.Or(l.TransactionTime, DefaultLimits.TransactionTime),
	}
}

func (l Limits) request() resp.Limits {
	return resp.Limits{
		Arguments:     l.Arguments,
		ArgumentBytes: min(l.RequestBytes, siftdb.MaxValueSize),
		RequestBytes:  l.RequestBytes,
	}
}

// writeBytes bounds what one request writes, which for SETRANGE or BF.MADD is much more than its size.
// The store's limit on a batch also applies.
func (l Limits) writeBytes() int { return max(4*min(l.RequestBytes, siftdb.MaxBatchSize/4), 64<<20) }
