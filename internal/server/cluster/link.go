package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// A link carries frames:
//
//	kind (1) | length of the payload (4) | CRC-32C of the payload (4) | CRC-32C of those nine bytes (4) | payload
const headerBytes = 13

type frameKind byte

const (
	helloFrame   frameKind = iota + 1 // the first frame from the node that dials
	answerFrame                       // the reply to that, and to a checkpoint
	reportFrame                       // see keepAlive
	messageFrame                      // a Raft message
	timeFrame                         // see AwaitTime
	fileFrame                         // the name of a checkpoint's next file
	dataFrame                         // the next bytes of that file
)

const (
	maxMessageBytes = MaxBatchBytes + 2<<20
	maxFrameBytes   = 1 << 20 // for any other frame, and for any frame before the hello is accepted

	reportInterval = 200 * time.Millisecond
	// silenceTimeout ends a link on which nothing arrives. After a partition, TCP itself may wait for minutes.
	silenceTimeout = 2 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A badFrame is input that no node of this version sends.
type badFrame string

func (e badFrame) Error() string { return string(e) }

// A link is a connection between two nodes. One goroutine may receive, and any may send.
type link struct {
	conn     net.Conn
	ctx      context.Context // ends when the link is closed
	close    context.CancelFunc
	in       *bufio.Reader
	trusted  bool         // the hello has been accepted
	onReport func(report) // may be nil

	mu  sync.Mutex
	out *bufio.Writer // guarded by mu
}

// newLink returns a link that is closed when ctx ends, if not before.
func newLink(ctx context.Context, conn net.Conn) *link {
	l := &link{conn: conn, out: bufio.NewWriterSize(conn, 64<<10)}
	l.in = bufio.NewReaderSize(l, 64<<10)
	l.ctx, l.close = context.WithCancel(ctx)
	context.AfterFunc(l.ctx, func() {
		_ = conn.SetDeadline(time.Now()) // so that TLS does not wait to say goodbye
		conn.Close()
	})
	return l
}

// Read is for l.in.
func (l *link) Read(b []byte) (int, error) {
	_ = l.conn.SetReadDeadline(time.Now().Add(silenceTimeout)) // if the connection is closed, Read reports it
	return l.conn.Read(b)
}

// send writes a frame. If more is set, the frame may wait for the next one.
func (l *link) send(kind frameKind, payload []byte, more bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	header := binary.BigEndian.AppendUint32(append(l.out.AvailableBuffer(), byte(kind)), uint32(len(payload)))
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(payload, castagnoli))
	_, _ = l.out.Write(binary.BigEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))) // the next call returns the error
	if _, err := l.out.Write(payload); err != nil || more {
		return err
	}
	return l.out.Flush()
}

// receive returns the next frame other than a report.
func (l *link) receive() (frameKind, []byte, error) {
	for {
		kind, payload, err := l.readFrame()
		if err != nil || kind != reportFrame || !l.trusted {
			return kind, payload, err
		}
		var r report
		if json.Unmarshal(payload, &r) != nil || CheckAddress(r.ClientAddress) != nil {
			return 0, nil, badFrame("a malformed report")
		}
		if l.onReport != nil {
			l.onReport(r)
		}
	}
}

func (l *link) readFrame() (frameKind, []byte, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(l.in, header[:]); err != nil {
		return 0, nil, err
	}
	kind, size, limit := frameKind(header[0]), int64(binary.BigEndian.Uint32(header[1:])), int64(maxFrameBytes)
	if kind == messageFrame && l.trusted {
		limit = maxMessageBytes
	}
	switch {
	case binary.BigEndian.Uint32(header[9:]) != crc32.Checksum(header[:9], castagnoli):
		return 0, nil, badFrame("damaged bytes, or another protocol: this port is for the nodes of a siftdb cluster, which must all use TLS or all not")
	case size > limit:
		return 0, nil, badFrame(fmt.Sprintf("a message of %d bytes, where the limit is %d", size, limit))
	}
	// Memory grows with the bytes that arrive.
	var payload []byte
	for len(payload) < int(size) {
		step := min(int(size)-len(payload), max(3*len(payload), maxFrameBytes))
		payload = slices.Grow(payload, step)[:len(payload)+step]
		if _, err := io.ReadFull(l.in, payload[len(payload)-step:]); err != nil {
			return 0, nil, err
		}
	}
	if binary.BigEndian.Uint32(header[5:]) != crc32.Checksum(payload, castagnoli) {
		return 0, nil, badFrame("damaged bytes: a message fails its checksum")
	}
	return kind, payload, nil
}

// receiveJSON reads the next frame, which must be of this kind, into record.
func receiveJSON[T hello | answer](l *link, want frameKind, record *T) error {
	kind, payload, err := l.receive()
	if err == nil && (kind != want || json.Unmarshal(payload, record) != nil) {
		return badFrame("a malformed or unexpected message")
	}
	return err
}

func isBadFrame(err error) bool {
	_, ok := errors.AsType[badFrame](err)
	return ok
}
