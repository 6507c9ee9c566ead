package resp

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/memory"
)

var (
	small = Limits{Arguments: 4, ArgumentBytes: 16, RequestBytes: 56}
	large = Limits{Arguments: 1 << 20, ArgumentBytes: 1 << 28, RequestBytes: 1 << 29}
)

func newReader(src io.Reader, limits Limits) *Reader {
	return NewReader(src, limits, memory.NewAccount(1<<30).Open(nil))
}

// readAll returns the requests before the end of the input or its first error.
func readAll(r *Reader) (requests [][]string, err error) {
	for {
		args, err := r.Next()
		if args == nil && err == nil {
			err = r.Fill(pipelineBuffer)
		}
		if errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return requests, err
		}
		if args != nil {
			var words []string
			for _, arg := range args {
				words = append(words, string(arg))
			}
			requests = append(requests, words)
		}
	}
}

func TestReadsArraysAndInlineCommands(t *testing.T) {
	for input, want := range map[string][][]string{
		"*2\r\n$3\r\nGET\r\n$0\r\n\r\n":        {{"GET", ""}},
		"*1\r\n$4\r\na\r\nb\r\nPING\r\n":       {{"a\r\nb"}, {"PING"}},
		"\r\n\n*0\r\n*-1\r\n  a \t b\n":        {{"a", "b"}},
		`s "a b\x41\n\"\xZ" 'c\'\n' ""` + "\n": {{"s", "a bA\n\"xZ", `c'\n`, ""}},
		"a\"b c\" \xff\n":                      {{"ab c", "\xff"}},
		"*2\r\n$3\r\nGET\r\n$5\r\ncut":         nil,
	} {
		got, err := readAll(newReader(strings.NewReader(input), small))
		require.NoError(t, err, "%q", input)
		assert.Equal(t, want, got, "%q", input)
	}
}

func TestRefusesBadInputWithoutWaitingForTheRest(t *testing.T) {
	sixteen := "$16\r\n0123456789abcdef\r\n"
	for input, want := range map[string]string{
		"*x\r\n":                                "invalid multibulk length",
		"*1\n":                                  "invalid multibulk length",
		"*" + strings.Repeat("1", 40):           "invalid multibulk length",
		"*5\r\n":                                "the limit is 4 arguments",
		"*1\r\n:1\r\n":                          "expected '$', got ':'",
		"*1\r\n$-1\r\n":                         "invalid bulk length",
		"*1\r\n$17\r\n":                         "the limit is 16 bytes",
		"*1\r\n$9223372036854775807\r\n":        "the limit is 16 bytes",
		"*3\r\n" + sixteen + sixteen + "$1\r\n": "the limit is 56 bytes",
		"*1\r\n$1\r\nabc":                       "invalid CRLF",
		strings.Repeat("a", 56):                 "too big inline request",
		"a b c d e\n":                           "the limit is 4 arguments",
		strings.Repeat("a", 17) + "\n":          "the limit is 16 bytes",
		"a \"b\n":                               "unbalanced quotes",
		"a 'b'c\n":                              "unbalanced quotes",
	} {
		_, err := readAll(newReader(strings.NewReader(input), small))
		assert.ErrorContains(t, err, want, "%q", input)
	}
}

func TestMemoryGrowsWithBytesReceivedNotWithDeclaredLengths(t *testing.T) {
	r := newReader(strings.NewReader("*1000000\r\n$200000000\r\n"+strings.Repeat("x", 100_000)), large)
	_, err := readAll(r)
	require.NoError(t, err)
	assert.Less(t, cap(r.buf), 200_000)
	assert.Zero(t, cap(r.spans))
}

func TestBufferShrinksAfterALargeRequest(t *testing.T) {
	var w Writer
	want := []string{"ECHO", strings.Repeat("x", 3<<20)}
	w.Strings(want)
	r := newReader(bytes.NewReader(w.Bytes()), large)
	got, err := readAll(r)
	require.NoError(t, err)
	assert.Equal(t, [][]string{want}, got)
	assert.Equal(t, initialBuffer, cap(r.buf))
}

// The requests and the error must not depend on how the input is split into
// reads. Every request must be within the limits, and must be the same after it
// is written and read again.
func FuzzReader(f *testing.F) {
	f.Add([]byte("*2\r\n$3\r\nGET\r\n$1\r\nk\r\nPING\r\n*1\r\n$99\r\n"))
	f.Add([]byte("set \"a\\x00\" 'b\\''\n\n*0\r\n*1\r\n$"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, wholeErr := readAll(newReader(bytes.NewReader(input), small))
		cut, cutErr := readAll(newReader(iotest.OneByteReader(bytes.NewReader(input)), small))
		require.Equal(t, whole, cut)
		require.Equal(t, wholeErr, cutErr)

		var w Writer
		for _, request := range whole {
			require.LessOrEqual(t, len(request), small.Arguments)
			for _, arg := range request {
				require.LessOrEqual(t, len(arg), small.ArgumentBytes)
			}
			w.Strings(request)
		}
		again, err := readAll(newReader(bytes.NewReader(w.Bytes()), large))
		require.NoError(t, err)
		require.Equal(t, whole, again)
	})
}

func FuzzParseInt(f *testing.F) {
	for _, s := range []string{"", "0", "-0", "-", "+1", "01", " 1", "-12", "9223372036854775807",
		"9223372036854775808", "-9223372036854775808", "-9223372036854775809", "18446744073709551617"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		want, err := strconv.ParseInt(s, 10, 64)
		got, ok := ParseInt([]byte(s))
		require.Equal(t, err == nil && strconv.FormatInt(want, 10) == s, ok)
		if ok {
			require.Equal(t, want, got)
		}
	})
}
