package importer

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Options say how to read an input. They correspond to the flags of kvcli import,
// and an invalid combination is reported with the names of those flags. The zero
// value reads rows of key and value in the format that the input's name suggests.
type Options struct {
	Format     Format
	Separator  string
	Key, Value string // a column's name or number, or a field's name
	NoQuotes   bool   // a double quote is an ordinary character
	Trim       bool   // remove white space around cells and plain lines
	Hex        bool
	TTL        time.Duration // for rows with no expiry of their own
	NoTTL      []byte        // if not empty, the prefix of the keys that TTL leaves out
	Bucket     string        // if not empty, the bucket that takes the rows
	Prefix     []byte        // put before each key

	// MaxMemory is the number of bytes that the import may use, or 0 for no limit.
	// A row that would need more fails with ErrMemory.
	MaxMemory int64
	// SaveMemory counts repeated keys from a smaller sample.
	SaveMemory bool

	// Warn, if not nil, is called for input that is read as documented but may
	// not mean what its author intended. It is called once for each kind of problem.
	Warn func(error)
}

// A Format is a kind of input.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	TSV   Format = "tsv"
	JSON  Format = "json" // read exactly as JSONL is
	JSONL Format = "jsonl"
	Lines Format = "lines"
)

var formatByExtension = map[string]Format{
	".csv": CSV, ".tsv": TSV, ".tab": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSON,
}

// resolve checks the options against each other and fills in the format.
func (o Options) resolve(name string, head sample) (Options, error) {
	if o.Separator == `\t` || o.Separator == "tab" {
		o.Separator = "\t"
	}
	o.Format = Format(strings.ToLower(string(o.Format)))
	if o.Format == "" {
		o.Format = formatByExtension[filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
	}
	if o.Format == "" {
		o.Format = o.detectFormat(head)
	}
	isDelimited := o.Format == CSV || o.Format == TSV
	isJSON := o.Format == JSON || o.Format == JSONL
	switch {
	case o.Format == "":
		return o, errors.New("neither the name nor the first lines settle the format; add --format csv, tsv, json, jsonl or lines")
	case !isDelimited && !isJSON && o.Format != Lines:
		return o, fmt.Errorf("unknown format %q; --format takes csv, tsv, json, jsonl or lines", o.Format)
	case o.Separator != "" && !isDelimited:
		return o, fmt.Errorf("--separator applies to csv and tsv, not to %s", o.Format)
	case utf8.RuneCountInString(o.Separator) > 1 || strings.ContainsAny(o.Separator, "\"\r\n"):
		return o, fmt.Errorf(`--separator takes one character other than a quote, or \t, not %q`, o.Separator)
	case o.Value != "" && o.Key == "":
		return o, errors.New("--value needs --key")
	case o.Trim && isJSON:
		return o, fmt.Errorf("--trim applies to csv, tsv and lines, not to %s", o.Format)
	case o.Key != "" && o.Format == Lines:
		return o, errors.New("--key does not apply to lines, each of which is a key")
	}
	return o, nil
}

// spacedObject matches the start of a JSON object with spaces before its first name.
var spacedObject = regexp.MustCompile(`^ *\{ +"[^"]*" *:`)

// arrayOrIndented matches an empty array, the start of an array of objects, and that of an object on several lines.
var arrayOrIndented = regexp.MustCompile(`^\s*(\[\s*\]\s*$|\[\s*\{\s*"|\{[ \t\r]*\n\s*")`)

// detectFormat detects the format from the first lines, for an input whose name
// has no known extension. It returns "" if the format is ambiguous.
func (o Options) detectFormat(head sample) Format {
	sample := head.lines()
	someLineHas := func(chars string) bool {
		return slices.ContainsFunc(sample, func(line []byte) bool { return bytes.ContainsAny(line, chars) })
	}
	switch {
	case o.Separator != "":
		return CSV
	case len(sample) == 0 && o.Key == "":
		return Lines
	case arrayOrIndented.Match(head.text):
		return JSON
	case len(sample) > 0 && bytes.HasPrefix(bytes.TrimSpace(sample[0]), []byte(`{"`)):
		return JSONL
	case someLineHas("\t"):
		return TSV
	case someLineHas(",") && spacedObject.Match(sample[0]):
		return JSONL
	case o.Key != "" && someLineHas(",;|"):
		return CSV // If this is wrong, the key's column is not found, which is an error.
	case o.Key != "" || someLineHas(",;|"):
		return ""
	}
	return Lines
}

// limit returns the limit on a piece of the input that takes memoryFactor times its size in
// memory, and whether MaxMemory has lowered it below maxBytes.
func (o Options) limit(maxBytes int, memoryFactor int64) (_ int, lowered bool) {
	if fits := o.MaxMemory / memoryFactor; o.MaxMemory > 0 && fits < int64(maxBytes) {
		return int(fits), true
	}
	return maxBytes, false
}

// hasHeader reports whether the key's column is given by name.
func (o Options) hasHeader() bool {
	_, err := strconv.Atoi(o.Key)
	return o.Key != "" && err != nil
}

// columnNumbers returns the indexes of the key's and the value's columns in a file
// with no header.
func (o Options) columnNumbers() (key, value int, err error) {
	key, _ = strconv.Atoi(o.Key)
	value, _ = strconv.Atoi(o.Value)
	switch {
	case o.Key == "":
		return 0, 1, nil
	case key < 1 || o.Value != "" && value < 1:
		return 0, 0, errors.New("in a file with no header, --key and --value are both column numbers, counted from 1")
	case o.Value == "":
		return key - 1, wholeRow, nil
	}
	return key - 1, value - 1, nil
}
