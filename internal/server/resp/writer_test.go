package resp

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachVersionHasItsOwnEncoding(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "$-1\r\n*-1\r\n*4\r\n$4\r\n0.01\r\n$2\r\nhi\r\n:1\r\n",
		true:  "_\r\n_\r\n%2\r\n,0.01\r\n=6\r\ntxt:hi\r\n:1\r\n",
	} {
		w := Writer{RESP3: resp3}
		w.Null()
		w.NullArray()
		w.Map(2)
		w.Double(0.01)
		w.Text("hi")
		w.Bool(true)
		assert.Equal(t, want, string(w.Bytes()))
	}
}

func TestAnErrorStaysOneLine(t *testing.T) {
	var w Writer
	w.Error("ERR 'a\r\n+OK\x1b'")
	assert.Equal(t, "-ERR 'a  +OK '\r\n", string(w.Bytes()))
}

func TestBulkBytesIsWhatBulkWrites(t *testing.T) {
	for _, size := range []int{0, 9, 10, 99, 100, 1000} {
		var w Writer
		w.Bulk(make([]byte, size))
		assert.Equal(t, w.Len(), BulkBytes(size), size)
	}
}
