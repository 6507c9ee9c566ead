package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/siftdb/siftdb/internal/text/jsonl"
	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// A jsonParser takes keys and values from JSON objects.
type jsonParser struct {
	decoder            *jsonl.Decoder
	lowered            bool   // Options.MaxMemory has lowered the limit on an object
	keyName, valueName []byte // if keyName is empty, the objects are those of an export
	hex                hexDecoder
}

func newJSONParser(text io.Reader, opts Options) *jsonParser {
	p := &jsonParser{
		keyName: []byte(opts.Key), valueName: []byte(opts.Value),
		hex: hexDecoder{enabled: opts.Hex, keyOnly: opts.Value == ""},
	}
	var maxBytes int
	maxBytes, p.lowered = opts.limit(jsonl.MaxObject, objectMemoryFactor)
	if opts.Value == "" {
		p.decoder = jsonl.NewDecoder(text, maxBytes)
	} else { // only two fields are stored, so a fault inside another does no harm
		p.decoder = jsonl.NewLenientDecoder(text, maxBytes)
	}
	return p
}

func (p *jsonParser) next() (row, error) {
	object, err := p.decoder.Next()
	switch {
	case p.lowered && errors.Is(err, jsonl.ErrTooLong):
		return row{}, fmt.Errorf("%w, because %w", err, ErrMemory)
	case err != nil:
		return row{}, hintFormat.addIf(err, jsonl.ErrNotObject)
	case len(p.keyName) > 0:
		return p.selectedRow(object)
	}
	r, err := object.Row()
	return row{r.Key, r.Value, r.Expiry}, hintFields.addIf(err, jsonl.ErrFields)
}

// selectedRow makes a row from the fields that Options.Key and Options.Value name.
func (p *jsonParser) selectedRow(object *jsonl.Object) (row, error) {
	keyField, valueField := fieldSearch{name: p.keyName}, fieldSearch{name: p.valueName}
	for field := range object.Fields() {
		keyField.consider(field)
		valueField.consider(field)
	}
	text, err := keyField.result(object, hintKeyField)
	if err != nil {
		return row{}, err
	}
	key, err := object.Key(text)
	if err != nil {
		return row{}, hintKeyField.errorf("%w", err)
	}
	value := object.Text()
	if len(p.valueName) > 0 {
		if value, err = valueField.result(object, hintValueField); err != nil {
			return row{}, err
		}
	}
	return p.hex.decode(row{key: key, value: object.Decode(value)})
}

// A fieldSearch finds the field with exactly its name or, if there is none, with that name in any letter case.
type fieldSearch struct {
	name    []byte
	found   jsonl.Field
	exact   bool
	matches int // fields that match as well as found does
}

func (s *fieldSearch) consider(field jsonl.Field) {
	if !bytes.EqualFold(field.Name, s.name) {
		return
	}
	switch exact := bytes.Equal(field.Name, s.name); {
	case s.matches == 0 || exact && !s.exact:
		s.found, s.exact, s.matches = field, exact, 1
	case exact == s.exact:
		s.matches++
	}
}

// result returns the text of the field's value.
func (s *fieldSearch) result(object *jsonl.Object, ifMissing hint) ([]byte, error) {
	switch s.matches {
	case 0:
		missing := ifMissing.errorf("%s has no field %q", plaintext.Excerpt(object.Decode(object.Text())), s.name)
		return nil, cmp.Or(object.CheckNames(), missing)
	case 1:
		return s.found.Text, s.found.Check()
	}
	return nil, fmt.Errorf("two fields are named %q", s.name)
}
