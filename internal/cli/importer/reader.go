package importer

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/plaintext"
)

const (
	// The limit on a line allows for the largest key and value with every byte escaped.
	largestPair = siftdb.MaxKeySize + siftdb.MaxValueSize
	maxCSVLine  = 2*largestPair + 1<<10

	// Reading one long line or JSON object, and storing one large value, take about these
	// multiples of their size in memory.
	lineMemoryFactor   = 4
	objectMemoryFactor = 6
	valueMemoryFactor  = 5
)

// ErrMemory is wrapped by the error for a row that needs more than Options.MaxMemory.
var ErrMemory = errors.New("memory is short")

// MaxValueSize returns the size of the largest value that can be stored with the
// given number of bytes of memory. Zero bytes means that memory is not limited.
func MaxValueSize(memory int64) int {
	if memory == 0 {
		return siftdb.MaxValueSize
	}
	return int(min(memory/valueMemoryFactor, siftdb.MaxValueSize))
}

// A row is one key and value of the input. Its bytes are valid only until the
// next row is parsed.
type row struct {
	key, value []byte
	expiry     time.Time
}

// A parser yields the rows of one format, then io.EOF.
type parser interface {
	next() (row, error)
}

// A Reader reads the rows of one input. It reads one row ahead, so it always
// holds either the next row or the error that ended the input.
type Reader struct {
	name     string
	format   Format
	ttl      time.Duration
	noTTL    []byte
	bucket   string
	prefix   []byte
	line     func() int // the line that a message about the current row should name, or 0
	parser   parser
	row      row
	err      error
	expired  int64
	maxValue int
	repeats  repeatCounter
}

// NewReader returns a Reader for text, which must be UTF-8. It reads the first row
// at once, so that a wrong file or flag is reported before any store is opened.
func NewReader(name string, text io.Reader, opts Options) (*Reader, error) {
	head, text, err := readSample(text)
	if err == nil {
		opts, err = opts.resolve(name, head)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r := &Reader{
		repeats: repeatCounter{small: opts.SaveMemory},
		name:    name, format: opts.Format, ttl: opts.TTL, noTTL: opts.NoTTL, bucket: opts.Bucket, prefix: opts.Prefix,
		maxValue: MaxValueSize(opts.MaxMemory),
	}
	switch opts.Format {
	case JSON, JSONL:
		objects := newJSONParser(text, opts)
		r.parser, r.line = objects, objects.decoder.Line
	case Lines:
		r.parser = &lineParser{source: r.lines(text, 2*siftdb.MaxKeySize, opts), trim: opts.Trim, hex: hexDecoder{enabled: opts.Hex}}
	default:
		r.parser, err = openCSV(r.lines(text, maxCSVLine, opts), head, opts)
	}
	if err != nil {
		return nil, r.locate(err)
	}
	if r.advance(); r.err != nil && !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	return r, nil
}

// lines returns a source of text's lines, and makes the Reader's messages name those.
func (r *Reader) lines(text io.Reader, maxBytes int, opts Options) *source {
	s := newSource(text, maxBytes, opts)
	r.line = func() int { return s.rowLine }
	if opts.Warn != nil {
		s.onWarning = func(err error) { opts.Warn(r.locate(err)) }
	}
	return s
}

func (r *Reader) advance() {
	r.row, r.err = r.parser.next()
	switch {
	case r.err != nil:
		r.err = r.locate(r.err)
	case len(r.row.key) == 0:
		r.err = r.locate(hintEmptyKey.errorf("the key is empty"))
	case len(r.row.key) > siftdb.MaxKeySize:
		r.err = r.locate(fmt.Errorf("a key of %d bytes is over the limit of %d", len(r.row.key), siftdb.MaxKeySize))
	case len(r.row.value) > siftdb.MaxValueSize:
		r.err = r.locate(fmt.Errorf("a value of %d bytes is over the limit of %d", len(r.row.value), siftdb.MaxValueSize))
	case len(r.row.value) > r.maxValue:
		r.err = r.locate(fmt.Errorf("a value of %d bytes is over the limit of %d, because %w", len(r.row.value), r.maxValue, ErrMemory))
	}
}

// locate prefixes err with the name of the input and the line of the current row.
func (r *Reader) locate(err error) error {
	if errors.Is(err, context.Canceled) || r.line() == 0 {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	return fmt.Errorf("%s:%d: %w", r.name, r.line(), err)
}

// A lineParser takes each line as a key with an empty value.
type lineParser struct {
	source *source
	trim   bool
	hex    hexDecoder
}

func (p *lineParser) next() (row, error) {
	line, err := p.source.nonBlankLine()
	if err = cmp.Or(err, p.source.textErr); err != nil {
		return row{}, err
	}
	if p.trim {
		line = plaintext.Trim(line)
	}
	p.source.warnOfSpaces(line)
	return p.hex.decode(row{key: line})
}

// A hexDecoder applies Options.Hex to a row.
type hexDecoder struct {
	enabled    bool
	keyOnly    bool // the value is a whole row as JSON, so it is not decoded
	key, value []byte
}

func (h *hexDecoder) decode(r row) (row, error) {
	if !h.enabled {
		return r, nil
	}
	var keyErr, valueErr error
	h.key, keyErr = hex.AppendDecode(h.key[:0], r.key)
	r.key = h.key
	if !h.keyOnly {
		h.value, valueErr = hex.AppendDecode(h.value[:0], r.value)
		r.value = h.value
	}
	if keyErr != nil || valueErr != nil {
		return r, hintHex.errorf("the row is not hexadecimal")
	}
	return r, nil
}
