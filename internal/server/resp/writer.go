package resp

import (
	"strconv"
	"strings"

	"github.com/siftdb/siftdb/internal/server/memory"
)

const lineEnd = "\r\n"

// Writer buffers replies in memory, so that the caller can delay or discard
// them. The zero Writer writes RESP2.
type Writer struct {
	RESP3 bool
	memory.Buffer
}

// OK writes the status OK.
func (w *Writer) OK() { w.Append([]byte("+OK\r\n")) }

// Status writes a simple string. Control characters become spaces.
func (w *Writer) Status(s string) { w.line('+', s) }

// Error writes an error, whose first word is its code. Control characters
// become spaces, so a quoted argument cannot forge a second reply.
func (w *Writer) Error(s string) { w.line('-', s) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.header(':', n) }

// Bool writes the integer 1 or 0, in both RESP2 and RESP3.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bulk writes a bulk string, which may contain any bytes.
func (w *Writer) Bulk(b []byte) {
	if w.StartBulk(len(b)) {
		w.EndBulk(b)
	}
}

// BulkBytes returns how much Bulk writes for a string of this size.
func BulkBytes(size int) int {
	total := len("$0") + size + 2*len(lineEnd)
	for ; size >= 10; size /= 10 {
		total++
	}
	return total
}

// StartBulk starts a bulk string of this size, and reports whether there is room for it. The caller may then build the string in Spare.
func (w *Writer) StartBulk(size int) bool {
	w.header('$', int64(size))
	return w.Grow(size + len(lineEnd))
}

// EndBulk follows StartBulk with the string.
func (w *Writer) EndBulk(b []byte) {
	w.Append(b)
	w.Append([]byte(lineEnd))
}

// String is Bulk for a string.
func (w *Writer) String(s string) { w.Bulk([]byte(s)) }

// Strings writes an array of bulk strings.
func (w *Writer) Strings(list []string) {
	w.Array(len(list))
	for _, s := range list {
		w.String(s)
	}
}

// Text writes text for display: a verbatim string in RESP3, and a bulk string
// in RESP2.
func (w *Writer) Text(s string) {
	if !w.RESP3 {
		w.String(s)
		return
	}
	w.header('=', int64(len("txt:")+len(s)))
	w.Append([]byte("txt:" + s + lineEnd))
}

// Double writes a number between 0 and 1, with the fewest digits that parse back to the
// same value.
func (w *Writer) Double(f float64) {
	if s := formatDouble(f); w.RESP3 {
		w.line(',', s)
	} else {
		w.String(s)
	}
}

// formatDouble spells f as Valkey does: with an exponent if it is below 0.001 and would need more than six decimals.
func formatDouble(f float64) string {
	if plain := strconv.FormatFloat(f, 'f', -1, 64); f >= 0.001 || len(plain) <= len("0.000001") {
		return plain
	}
	return strings.Replace(strconv.FormatFloat(f, 'e', -1, 64), "e-0", "e-", 1)
}

// Null writes a null, which in RESP2 is the null bulk string.
func (w *Writer) Null() { w.null('$') }

// NullArray writes a null, which in RESP2 is the null array.
func (w *Writer) NullArray() { w.null('*') }

// Array starts an array of the next n values.
func (w *Writer) Array(n int) { w.header('*', int64(n)) }

// Map starts a map of the next n pairs, which in RESP2 is a flat array.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.header('%', int64(n))
	} else {
		w.Array(2 * n)
	}
}

// Set starts a set of the next n values, which in RESP2 is an array.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.header('~', int64(n))
	} else {
		w.Array(n)
	}
}

// Push starts a push message of the next n values. A push is not a reply to a
// request. In RESP2 it is an array.
func (w *Writer) Push(n int) {
	if w.RESP3 {
		w.header('>', int64(n))
	} else {
		w.Array(n)
	}
}

func (w *Writer) null(resp2Kind byte) {
	if w.RESP3 {
		w.line('_', "")
	} else {
		w.header(resp2Kind, -1)
	}
}

func (w *Writer) header(kind byte, n int64) {
	if w.Grow(maxHeaderBytes) {
		w.Append(append(strconv.AppendInt(append(w.Spare(), kind), n, 10), lineEnd...))
	}
}

func (w *Writer) line(kind byte, s string) {
	if !w.Grow(1 + len(s) + len(lineEnd)) {
		return
	}
	line := append(w.Spare(), kind)
	for _, c := range []byte(s) {
		line = append(line, max(c, ' '))
	}
	w.Append(append(line, lineEnd...))
}
