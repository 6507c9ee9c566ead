package jsonl

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/transform"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// NewLenientDecoder is like NewDecoder, but accepts two faults that real files have: strings with invalid bytes
// or escapes, and the NaN and Infinity that Python writes. The caller must Check each field that it uses.
func NewLenientDecoder(r io.Reader, maxBytes int) *Decoder {
	return newDecoder(transform.NewReader(r, new(faultMarker)), maxBytes, true)
}

// faultMark stands in a string for what was not JSON. It is not UTF-8, so no valid field has it.
const faultMark = "\xed\xbf\xbf"

// Check returns an error if a field from a lenient Decoder is not valid JSON.
func (f Field) Check() error {
	if bytes.Contains(f.Text, []byte(faultMark)) {
		return fmt.Errorf("the field %q is not valid JSON: it has NaN, Infinity, or a string with a control character or an unknown escape", f.Name)
	}
	if err := plaintext.CheckEncoding(f.Text); err != nil {
		return err
	}
	if bytes.Contains(f.Text, []byte(`\u`)) && !jsontext.Value(f.Text).IsValid(allowDuplicates) {
		return fmt.Errorf("the field %q is not valid JSON: it has half of a surrogate pair", f.Name)
	}
	return nil
}

// CheckNames returns an error if the name of a field from a lenient Decoder is not in UTF-8.
func (o *Object) CheckNames() error {
	for field := range o.Fields() {
		if err := plaintext.CheckEncoding(field.Name); err != nil {
			return err
		}
	}
	return nil
}

// A faultMarker replaces with faultMark each fault that jsontext has no option to accept.
type faultMarker struct {
	transform.NopResetter
	inString bool
}

var (
	escapeSequence = regexp.MustCompile(`^\\(["\\/bfnrt]|u[[:xdigit:]]{4})`)
	nonFinite      = regexp.MustCompile(`^(NaN|-?Infinity)`)
)

// lookahead is the length of the longest text that those match.
const lookahead = len("-Infinity")

func (m *faultMarker) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, _ error) {
	for {
		plain := copy(dst[nDst:], m.plainPrefix(src[nSrc:]))
		nDst, nSrc = nDst+plain, nSrc+plain
		rest := src[nSrc:]
		switch {
		case len(rest) == 0:
			return nDst, nSrc, nil
		case len(dst)-nDst < lookahead:
			return nDst, nSrc, transform.ErrShortDst
		case len(rest) < lookahead && !atEOF && bytes.IndexByte(rest, '\n') < 0:
			return nDst, nSrc, transform.ErrShortSrc
		}
		out, consumed := m.replace(rest[:min(len(rest), lookahead)])
		nDst += copy(dst[nDst:], out)
		nSrc += consumed
	}
}

// plainPrefix returns the bytes before the first one that may start a fault, or start or end a string.
func (m *faultMarker) plainPrefix(text []byte) []byte {
	inString := m.inString
	for i, b := range text {
		if b == '"' || inString && (b < ' ' || b == '\\') || !inString && (b == 'N' || b == 'I' || b == '-') {
			return text[:i]
		}
	}
	return text
}

// replace returns what takes the place of text's first bytes, and how many those are.
func (m *faultMarker) replace(text []byte) (out []byte, consumed int) {
	switch b := text[0]; {
	case b == '"':
		m.inString = !m.inString
	case b == '\n': // it stays an error in a string, or an unclosed quote would swallow the next line
	case m.inString:
		if sequence := escapeSequence.Find(text); sequence != nil {
			return sequence, len(sequence)
		}
		return []byte(faultMark), 1
	default:
		if number := nonFinite.Find(text); number != nil {
			return []byte(`"` + faultMark + `"`), len(number)
		}
	}
	return text[:1], 1
}
