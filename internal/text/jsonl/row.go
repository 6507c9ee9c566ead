package jsonl

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/text/escape"
	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// ErrFields is matched by the error for an object whose fields are not those of a Row.
var ErrFields = errors.New("the object must have one key, one value and at most one expiry")

type unknownFieldError struct{ name string }

func (e unknownFieldError) Error() string { return "unknown field " + e.name }
func (unknownFieldError) Unwrap() error   { return ErrFields }

// MaxObject is the limit on the text of an object. It allows for the largest key and value with every byte escaped.
const MaxObject = 6*(keys.MaxSize+entry.MaxValueSize) + 1<<10

// maxExpiry is the latest time that RFC 3339 can express. It is written in place of any later expiry.
var maxExpiry = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)

// A Row is one line of an export.
type Row struct {
	Key, Value []byte
	Expiry     time.Time // zero for never
}

// AppendRow appends r as a line, with its newline.
func AppendRow(dst []byte, r Row) []byte {
	return append(AppendRowFields(append(dst, '{'), r), "}\n"...)
}

// AppendRowFields is AppendRow without the braces and the newline.
func AppendRowFields(dst []byte, r Row) []byte {
	dst = AppendField(dst, "key", r.Key)
	dst = AppendField(append(dst, ','), "value", r.Value)
	if !r.Expiry.IsZero() {
		if r.Expiry.After(maxExpiry) {
			r.Expiry = maxExpiry
		}
		dst = append(r.Expiry.UTC().AppendFormat(append(dst, `,"expires":"`...), time.RFC3339Nano), '"')
	}
	return dst
}

// AppendField appends a member of an object. If data is not UTF-8, it is in base64, and the name ends in "_base64".
func AppendField(dst []byte, name string, data []byte) []byte {
	dst = append(append(dst, '"'), name...)
	if !utf8.Valid(data) {
		return append(base64.StdEncoding.AppendEncode(append(dst, `_base64":"`...), data), '"')
	}
	dst = append(dst, `":`...)
	start := len(dst)
	dst, _ = jsontext.AppendQuote(dst, data) // fails only for text that is not UTF-8
	return escape.JSON(dst, start)
}

// Row reverses AppendRow. A field that AppendRow does not write is an error, because its data would be lost.
func (o *Object) Row() (Row, error) {
	var r Row
	var keys, values, expiries int
	for f := range o.Fields() {
		var err error
		switch string(f.Name) {
		case "key":
			keys++
			r.Key, err = o.Key(f.Text)
		case "value":
			values++
			r.Value = o.Decode(f.Text)
		case "key_base64":
			keys++
			r.Key, err = o.decodeBase64(f)
		case "value_base64":
			values++
			r.Value, err = o.decodeBase64(f)
		case "expires":
			expiries++
			r.Expiry, err = o.decodeTime(f)
		default:
			err = unknownFieldError{plaintext.Excerpt(f.Name)}
		}
		if err != nil {
			return r, err
		}
	}
	if keys != 1 || values != 1 || expiries > 1 {
		return r, ErrFields
	}
	return r, nil
}

func (o *Object) decodeBase64(f Field) ([]byte, error) {
	encoded := o.Decode(f.Text)
	start := len(o.scratch)
	var err error
	if o.scratch, err = base64.StdEncoding.AppendDecode(o.scratch, encoded); err != nil || f.Text[0] != '"' {
		return nil, fmt.Errorf("%s is %s, not a string in base64", f.Name, plaintext.Excerpt(f.Text))
	}
	return o.scratch[start:], nil
}

// timeLayouts are RFC 3339 and the variations of it that databases and strftime
// write. Each has a zone, because a time without one is ambiguous.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

func (o *Object) decodeTime(f Field) (time.Time, error) {
	if string(f.Text) == "null" {
		return time.Time{}, nil
	}
	text := strings.Replace(string(o.Decode(f.Text)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %s, not an RFC 3339 time such as 2030-01-31T12:00:00Z", f.Name, plaintext.Excerpt(f.Text))
}
