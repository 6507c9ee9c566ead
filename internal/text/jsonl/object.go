package jsonl

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// An Object is a JSON object that a Decoder has read. What its methods return is valid for as long as it is.
type Object struct {
	text    []byte
	inArray bool

	input   bytes.Buffer
	decoder jsontext.Decoder
	scratch []byte // decoded strings and compacted values
}

// A Field is a member of an object. Its Name is decoded, and its Text is the value as it is written in the input.
type Field struct {
	Name, Text []byte
}

// reset makes o the given text, which must have the syntax of an object.
func (o *Object) reset(text []byte, inArray bool) {
	o.text, o.inArray, o.scratch = text, inArray, o.scratch[:0]
}

// Text returns the object as it is written in the input.
func (o *Object) Text() []byte { return o.text }

// checkedBefore are the options for text that a Decoder has accepted.
var checkedBefore = []jsontext.Options{allowDuplicates, jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)}

// Fields yields the object's fields in order.
func (o *Object) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		o.input = *bytes.NewBuffer(o.text) // The decoder reads a bytes.Buffer without copying it.
		o.decoder.Reset(&o.input, checkedBefore...)
		_, _ = o.decoder.ReadToken() // the opening brace
		for o.decoder.PeekKind() == '"' {
			name := o.Decode(o.readValue())
			if !yield(Field{name, o.readValue()}) {
				return
			}
		}
	}
}

// readValue returns the next value as a slice of the object, because the bytes that the
// decoder returns are valid only until its next call.
func (o *Object) readValue() []byte {
	value, _ := o.decoder.ReadValue() // the syntax has been checked
	end := int(o.decoder.InputOffset())
	return o.text[end-len(value) : end]
}

// Decode returns what the object's own text, or that of one of its fields, stands for. That is the contents
// of a string, and any other value as written. But unless the object is written as JSON Lines has it, on one
// line and in no array, the white space between tokens only lays out the file, and is left out.
func (o *Object) Decode(text []byte) []byte {
	start := len(o.scratch)
	switch kind := text[0]; {
	case kind == '"' && bytes.IndexByte(text, '\\') < 0:
		return text[1 : len(text)-1]
	case kind == '"':
		// This can fail only for the name of a field that is not used.
		o.scratch, _ = jsontext.AppendUnquote(slices.Grow(o.scratch, len(text)), text)
	case (kind == '{' || kind == '[') && (o.inArray || bytes.ContainsAny(o.text, "\r\n")):
		o.scratch, _ = jsontext.AppendFormat(o.scratch, text, checkedBefore...) // the syntax has been checked
	default:
		return text
	}
	return o.scratch[start:]
}

// Key returns the key that a field's text stands for, which must be a string or a number.
func (o *Object) Key(text []byte) ([]byte, error) {
	if kind := jsontext.Value(text).Kind(); kind != '"' && kind != '0' {
		return nil, fmt.Errorf("the key is %s, not a string or a number", plaintext.Excerpt(o.Decode(text)))
	}
	return o.Decode(text), nil
}
