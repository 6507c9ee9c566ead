package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// ErrTooLong is wrapped by the error for an object that is over a Decoder's limit.
var ErrTooLong = errors.New("the object is longer than the limit")

// An input feeds a JSON decoder. It bounds what the decoder holds, counts lines, and drops
// the byte-order mark that starts a file, or a line where files were concatenated.
type input struct {
	text     *bufio.Reader
	maxBytes int64
	consumed func() int64 // how many bytes the decoder has finished with

	delivered int64
	newlines  int
	midLine   bool
	err       error // any but io.EOF
}

func (in *input) Read(p []byte) (int, error) {
	chunk, err := in.peek()
	if err != nil {
		if !errors.Is(err, io.EOF) {
			in.err = err
		}
		return 0, err
	}
	chunk = chunk[:min(len(chunk), len(p))]
	if i := bytes.IndexByte(chunk[1:], plaintext.ByteOrderMark[0]); i >= 0 { // so that peek sees what may be a mark
		chunk = chunk[:1+i]
	}
	in.delivered += int64(len(chunk))
	in.newlines += bytes.Count(chunk, []byte("\n"))
	in.midLine = !bytes.ContainsAny(chunk[len(chunk)-1:], "\r\n")
	return in.text.Discard(copy(p, chunk))
}

// peek returns the next bytes that the decoder may have, at least one.
func (in *input) peek() ([]byte, error) {
	room := in.maxBytes - (in.delivered - in.consumed())
	switch {
	case in.err != nil:
		return nil, in.err
	case room <= 0:
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLong, in.maxBytes)
	}
	first, err := in.text.Peek(1)
	if err != nil {
		return nil, err
	}
	if !in.midLine && first[0] == plaintext.ByteOrderMark[0] {
		if mark, _ := in.text.Peek(len(plaintext.ByteOrderMark)); string(mark) == plaintext.ByteOrderMark {
			_, _ = in.text.Discard(len(mark)) // they are in the buffer
			in.midLine = true
			return in.peek()
		}
	}
	return in.text.Peek(int(min(int64(in.text.Buffered()), room)))
}

// lineOf returns the number of the line on which the last bytes that were delivered start.
func (in *input) lineOf(last ...[]byte) int {
	line := 1 + in.newlines
	for _, text := range last {
		line -= bytes.Count(text, []byte("\n"))
	}
	return line
}
