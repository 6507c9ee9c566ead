// Package resp reads the requests and writes the replies of the Valkey and
// Redis wire protocol, in its versions RESP2 and RESP3.
package resp

import (
	"bytes"
	"fmt"
	"io"

	"github.com/siftdb/siftdb/internal/server/memory"
)

const (
	// The input buffer starts at initialBuffer, and doubles whenever a read fills
	// it, up to pipelineBuffer if memory allows. It grows beyond that only to hold a
	// single large request.
	initialBuffer  = 4 << 10
	pipelineBuffer = 256 << 10

	maxHeaderBytes       = 32 // "*" or "$", a 64-bit number and CRLF, with room to spare
	maxInlineBytes       = 64 << 10
	maxRetainedArguments = 4096 // longer argument lists are not kept for reuse
	argumentBytes        = 40   // the size of an argument's entries in Reader.spans and Reader.args
)

// Limits bounds one request.
type Limits struct {
	Arguments     int // the number of arguments, including the command's name
	ArgumentBytes int // the size of each argument
	RequestBytes  int // the size of the whole request, as sent
}

// ProtocolError reports input that is malformed or exceeds a limit. The stream
// cannot be read any further.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Reader splits a stream into requests. Next returns requests that have already
// arrived and never blocks, so a caller can treat a pipeline as a unit. Fill
// waits for more input.
//
// Memory use grows with the bytes received, not with the lengths that a request
// declares. No byte is parsed twice.
type Reader struct {
	// Limits may change between requests.
	Limits Limits

	src     io.Reader
	meter   memory.Meter
	counted int // the bytes that meter has been told of
	buf     []byte
	start   int    // where in buf the current request starts
	parsed  int    // how many of its bytes have been parsed
	missing int    // how many of its arguments are still to come
	needed  int    // its size up to the end of the argument that is arriving, if that is known
	spans   []span // the arguments that have been parsed
	args    [][]byte
}

// span is the position of an argument relative to the start of its request, so
// it stays valid when the request is moved in the buffer.
type span struct{ from, to int }

// NewReader returns a Reader of src, whose memory meter counts.
func NewReader(src io.Reader, limits Limits, meter memory.Meter) *Reader {
	return &Reader{Limits: limits, src: src, meter: meter}
}

// Next returns the next complete request, or nil if none has arrived. The slice
// of arguments is valid until the next call to Next, and their bytes until the
// next Fill. Any error is a ProtocolError or the meter's.
func (r *Reader) Next() ([][]byte, error) {
	request, err := r.next()
	if err == nil {
		err = r.count(cap(r.buf))
	}
	if err != nil {
		return nil, err
	}
	return request, nil
}

func (r *Reader) next() ([][]byte, error) {
	for r.start < len(r.buf) {
		request := r.buf[r.start:]
		var whole bool
		var err error
		if request[0] == '*' {
			whole, err = r.parseArray(request)
		} else {
			whole, err = r.parseInline(request)
		}
		if !whole {
			return nil, err
		}
		r.start, r.parsed = r.start+r.parsed, 0
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
	return nil, nil
}

func (r *Reader) parseArray(request []byte) (whole bool, err error) {
	if r.parsed == 0 {
		count, size, ok := parseHeader(request)
		switch {
		case !ok:
			return false, ProtocolError("invalid multibulk length")
		case size == 0:
			return false, nil
		case count > int64(r.Limits.Arguments):
			return false, limitExceeded("multibulk length", r.Limits.Arguments, "arguments")
		}
		r.parsed, r.missing, r.spans = size, int(max(count, 0)), r.spans[:0]
	}
	for r.missing > 0 {
		if whole, err := r.parseBulk(request[r.parsed:]); !whole {
			return false, err
		}
	}
	r.args = r.args[:0]
	for _, s := range r.spans {
		r.args = append(r.args, request[s.from:s.to:s.to])
	}
	return true, nil
}

func (r *Reader) parseBulk(rest []byte) (whole bool, err error) {
	if len(rest) == 0 {
		return false, nil
	}
	if rest[0] != '$' {
		return false, ProtocolError(fmt.Sprintf("expected '$', got %q", rest[0]))
	}
	length, size, ok := parseHeader(rest)
	switch {
	case !ok || length < 0:
		return false, ProtocolError("invalid bulk length")
	case size == 0:
		return false, nil
	case length > int64(r.Limits.ArgumentBytes):
		return false, limitExceeded("bulk length", r.Limits.ArgumentBytes, "bytes")
	case length > int64(r.Limits.RequestBytes-r.parsed-size-2):
		return false, limitExceeded("request length", r.Limits.RequestBytes, "bytes")
	}
	end := size + int(length)
	if len(rest) < end+2 {
		r.needed = r.parsed + end + 2
		return false, nil
	}
	r.needed = 0
	if rest[end] != '\r' || rest[end+1] != '\n' {
		return false, ProtocolError("invalid CRLF in request")
	}
	r.spans = append(r.spans, span{r.parsed + size, r.parsed + end})
	r.parsed += end + 2
	r.missing--
	return true, nil
}

// parseHeader parses a line that consists of a type byte and a number. It
// returns a size of zero if the line is incomplete.
func parseHeader(b []byte) (n int64, size int, ok bool) {
	for i, c := range b[:min(len(b), maxHeaderBytes)] {
		if c == '\n' {
			if b[i-1] != '\r' {
				return 0, 0, false
			}
			n, ok = ParseInt(b[1 : i-1])
			return n, i + 1, ok
		}
	}
	return 0, 0, len(b) < maxHeaderBytes
}

func (r *Reader) parseInline(request []byte) (whole bool, err error) {
	limit := min(maxInlineBytes, r.Limits.RequestBytes)
	request = request[:min(len(request), limit)]
	end := bytes.IndexByte(request[r.parsed:], '\n')
	if end < 0 {
		if r.parsed = len(request); r.parsed == limit {
			return false, ProtocolError("too big inline request")
		}
		return false, nil
	}
	r.parsed += end + 1
	if r.args, err = splitInline(r.args[:0], request[:r.parsed]); err != nil {
		return false, err
	}
	if len(r.args) > r.Limits.Arguments {
		return false, limitExceeded("inline request", r.Limits.Arguments, "arguments")
	}
	for _, arg := range r.args {
		if len(arg) > r.Limits.ArgumentBytes {
			return false, limitExceeded("inline argument", r.Limits.ArgumentBytes, "bytes")
		}
	}
	return true, nil
}

func limitExceeded(what string, limit int, unit string) error {
	return ProtocolError(fmt.Sprintf("invalid %s: the limit is %d %s", what, limit, unit))
}
