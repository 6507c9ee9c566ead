package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readAll returns the text of each object, and the error that ended them unless it is io.EOF.
func readAll(d *Decoder) (texts []string, _ error) {
	for {
		object, err := d.Next()
		if errors.Is(err, io.EOF) {
			return texts, nil
		}
		if err != nil {
			return texts, err
		}
		texts = append(texts, string(object.Text()))
	}
}

func FuzzBothDecodersFindTheObjectsThatEncodingJSONDoes(f *testing.F) {
	for _, text := range []string{`[{"a":-1,"NaN":"\\\"NaN\u00e9"} , {}]`, "[\n{\"\ufeff\":[-1e-5,{}]}]", `[{"a":1},2]`, `[{"a":1},]`, `[]`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := readAll(NewDecoder(iotest.OneByteReader(bytes.NewReader(text)), 1<<20))
		if err != nil {
			return
		}
		require.True(t, utf8.Valid(text))
		lenient, err := readAll(NewLenientDecoder(iotest.OneByteReader(bytes.NewReader(text)), 1<<20))
		require.NoError(t, err)
		require.Equal(t, got, lenient)

		var elements []json.RawMessage
		if json.Unmarshal(text, &elements) == nil {
			require.Len(t, got, len(elements))
			for i, element := range elements {
				require.Equal(t, string(element), got[i])
			}
		}
	})
}

func TestTheLimitAppliesToEachObjectAndNotToTheArray(t *testing.T) {
	small, large := `{"a":"`+strings.Repeat("x", 80)+`"}`, `{"a":"`+strings.Repeat("x", 100)+`"}`
	d := NewDecoder(strings.NewReader("["+strings.Repeat(small+",\n", 5000)+large+"]"), 100)
	objects, err := readAll(d)
	require.ErrorIs(t, err, ErrTooLong)
	assert.Len(t, objects, 5000)
	assert.Equal(t, 5001, d.Line())
}

func TestAnArrayThatIsCutAnywhereIsAnError(t *testing.T) {
	const text = `[{"a": [1, "é"]}, {"b": null}]`
	for end := 1; end < len(text); end++ {
		_, err := readAll(NewDecoder(strings.NewReader(text[:end]), 100))
		assert.ErrorContains(t, err, "ends before its", text[:end])
	}
}
