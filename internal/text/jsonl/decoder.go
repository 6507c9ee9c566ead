// Package jsonl reads a stream of JSON objects, and reads and writes the line that stands for one key in an export.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// ErrNotObject is wrapped by the error for text that stands where an object should.
var ErrNotObject = errors.New("is not a JSON object")

// The decoders need not check for duplicate names, because whoever uses a field checks that it is there only once.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

// A Decoder reads objects that follow one another or are the elements of an array, in any layout.
// It holds only one of them in memory.
type Decoder struct {
	input  input
	json   *jsontext.Decoder
	object Object
}

// NewDecoder returns a Decoder that refuses an object of more than maxBytes.
func NewDecoder(r io.Reader, maxBytes int) *Decoder { return newDecoder(r, maxBytes, false) }

func newDecoder(r io.Reader, maxBytes int, allowInvalidUTF8 bool) *Decoder {
	d := new(Decoder)
	d.json = jsontext.NewDecoder(&d.input, allowDuplicates, jsontext.AllowInvalidUTF8(allowInvalidUTF8))
	d.input = input{text: bufio.NewReaderSize(r, 64<<10), maxBytes: int64(maxBytes), consumed: d.json.InputOffset}
	return d
}

// Next returns the next object, which is valid until the next call, or io.EOF after the last.
func (d *Decoder) Next() (*Object, error) {
	d.object.reset(nil, false)
	kind := d.json.PeekKind()
	for kind == '[' && !d.inArray() || kind == ']' && d.inArray() {
		if _, err := d.json.ReadToken(); err != nil {
			return nil, d.explain(err)
		}
		kind = d.json.PeekKind()
	}
	if kind != '{' && kind != jsontext.KindInvalid {
		return nil, notObject(d.pending())
	}
	text, err := d.json.ReadValue()
	if err != nil {
		return nil, d.explain(err)
	}
	d.object.reset(text, d.inArray())
	return &d.object, nil
}

func (d *Decoder) inArray() bool { return d.json.StackDepth() > 0 }

// pending returns what has been read of the text that follows the last object.
func (d *Decoder) pending() []byte {
	const space = " \t\r\n"
	text := bytes.TrimLeft(d.json.UnreadBuffer(), space)
	if d.inArray() {
		text = bytes.TrimLeft(bytes.TrimPrefix(text, []byte(",")), space)
	}
	return text
}

// Line returns the number, from 1, of the line on which the current object starts, or the text that Next refused.
func (d *Decoder) Line() int {
	if d.object.text == nil {
		return d.input.lineOf(d.pending())
	}
	return d.input.lineOf(d.object.text, d.json.UnreadBuffer())
}

// explain rewords an error of the JSON decoder.
func (d *Decoder) explain(err error) error {
	if d.input.err != nil {
		return d.input.err
	}
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	pending := d.pending()
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) && len(pending) == 0:
		return errors.New("the input ends before its array does")
	case errors.Is(err, io.ErrUnexpectedEOF) && pending[0] == '{':
		return fmt.Errorf("%s ends before its object does", excerpt(pending))
	case !isSyntax:
		return err
	case !d.inArray() && !bytes.HasPrefix(pending, []byte("{")):
		return notObject(pending)
	}
	unread := d.json.UnreadBuffer()
	at := int(min(max(syntax.ByteOffset-d.json.InputOffset(), 0), int64(len(unread))))
	fault, cause := unread[at:], syntax.Err
	if isTrailingComma(unread[:at], fault) {
		cause = errors.New("JSON allows no comma after the last item")
	}
	if err := checkFirstCharacter(fault); err != nil {
		return err
	}
	if line := d.input.lineOf(fault); line != d.Line() {
		return fmt.Errorf("not JSON at %s on line %d: %w", excerpt(fault), line, cause)
	}
	return fmt.Errorf("not JSON at %s: %w", excerpt(fault), cause)
}

// isTrailingComma reports whether a fault is a comma before a closing bracket. The decoder points at either of the two.
func isTrailingComma(before, fault []byte) bool {
	after, atComma := bytes.CutPrefix(fault, []byte(","))
	after = bytes.TrimSpace(after)
	closes := bytes.HasPrefix(after, []byte("]")) || bytes.HasPrefix(after, []byte("}"))
	return closes && (atComma || bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")))
}

func notObject(text []byte) error {
	if err := checkFirstCharacter(text); err != nil {
		return err
	}
	return fmt.Errorf("%s %w", excerpt(text), ErrNotObject)
}

// checkFirstCharacter looks no further, because text is a buffer, which may end in the middle of a character.
func checkFirstCharacter(text []byte) error {
	if r, size := utf8.DecodeRune(text); utf8.FullRune(text) && (r == 0 || r == utf8.RuneError && size == 1) {
		return plaintext.CheckEncoding(text[:min(len(text), len(plaintext.Undecodable))])
	}
	return nil
}

// excerpt quotes the start of text's first line.
func excerpt(text []byte) string {
	if end := bytes.IndexAny(text, "\r\n"); end > 0 {
		text = text[:end]
	}
	return plaintext.Excerpt(text)
}
