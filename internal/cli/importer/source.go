package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// A warning is a kind of problem that does not stop an import.
type warning int

const (
	warnSpaces warning = iota
	warnJoinedRows
	warnHeader
	warnNoKeyOrValue
	warnStrayCR
	warningKinds
)

// A source yields the lines of the input, and reports warnings about them.
type source struct {
	lines    *plaintext.Lines
	maxBytes int  // the limit on a line
	lowered  bool // Options.MaxMemory set maxBytes below the limit of the format
	rowLine  int  // the line that a message about the current row should name

	// textErr is the first error of plaintext.CheckText in the current row. It stops
	// the import only if the parser finds it in a part of the row that is stored.
	textErr error

	onWarning func(error) // may be nil
	warned    [warningKinds]bool
}

// newSource returns a source for a format whose lines have up to maxBytes.
func newSource(text io.Reader, maxBytes int, opts Options) *source {
	s := new(source)
	s.maxBytes, s.lowered = opts.limit(maxBytes, lineMemoryFactor)
	s.lines = plaintext.NewLines(text, s.maxBytes)
	return s
}

// nonEmptyLine starts a new row, and returns its first line. It skips empty lines.
func (s *source) nonEmptyLine() ([]byte, error) {
	for {
		s.textErr = nil
		line, err := s.nextLine()
		s.rowLine = s.lines.Number()
		if err != nil || len(line) > 0 {
			return line, err
		}
	}
}

// nonBlankLine is like nonEmptyLine, but also skips lines that hold only white space.
func (s *source) nonBlankLine() ([]byte, error) {
	for {
		if line, err := s.nonEmptyLine(); err != nil || len(plaintext.Trim(line)) > 0 {
			return line, err
		}
	}
}

// nextLine returns the next line of the current row.
func (s *source) nextLine() ([]byte, error) {
	if s.lines.Next() {
		if s.textErr == nil {
			s.textErr = plaintext.CheckText(s.lines.Bytes())
		}
		return s.lines.Bytes(), nil
	}
	err := s.lines.Err()
	if s.lowered && errors.Is(err, plaintext.ErrLineTooLong) {
		return nil, fmt.Errorf("%w, because %w", err, ErrMemory)
	}
	return nil, cmp.Or(err, io.EOF)
}

// warn reports a problem with the current row, if it is the first of its kind.
// It calls problem only then, so that later rows do not pay for a message.
func (s *source) warn(kind warning, problem func() error) {
	if !s.warned[kind] && s.onWarning != nil {
		s.warned[kind] = true
		s.onWarning(problem())
	}
}

// warnOfSpaces warns if text that is about to be stored starts or ends with white space.
func (s *source) warnOfSpaces(text []byte) {
	if len(plaintext.Trim(text)) == len(text) {
		return
	}
	s.warn(warnSpaces, func() error {
		if bytes.HasPrefix(text, []byte(plaintext.ByteOrderMark)) {
			return hintTrim.errorf("%s is stored with an invisible byte-order mark at its start", plaintext.Excerpt(text))
		}
		return hintTrim.errorf("%s is stored with the spaces at its start or end", plaintext.Excerpt(text))
	})
}
