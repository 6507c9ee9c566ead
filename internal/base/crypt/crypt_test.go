package crypt

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
)

func newKey(t testing.TB, fill byte) *Key {
	key, err := NewKey(bytes.Repeat([]byte{fill}, KeyBytes))
	require.NoError(t, err)
	return key
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func sealInPieces(key *FileKey, content []byte, piece int) (file []byte) {
	s := NewSealer(key)
	for part := range slices.Chunk(content, piece) {
		file = s.Append(file, part, false)
	}
	return s.Append(file, nil, true)
}

func readerOf(file []byte, key *FileKey) *Reader {
	return NewReader(bytes.NewReader(file), "file", uint64(len(file)), key)
}

func TestAnyPartOfAFileReadsBackHoweverItWasWritten(t *testing.T) {
	key, random := newKey(t, 1).NewFileKey(), rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{1, frameBytes - 1, frameBytes, frameBytes + 1, 3 * frameBytes, 2*framesPerRead*frameBytes + 5} {
		content := randomBytes(size)
		file := sealInPieces(key, content, size)
		for _, piece := range []int{7, frameBytes, frameBytes + 300} {
			require.True(t, bytes.Equal(file, sealInPieces(key, content, piece)))
		}
		require.EqualValues(t, size, key.PlainSize(uint64(len(file))))
		for range 50 {
			offset := random.IntN(size+1) * random.IntN(2)
			data := make([]byte, random.IntN(size+2))
			n, err := readerOf(file, key).ReadAt(data, int64(offset))
			require.True(t, bytes.Equal(content[offset:min(offset+len(data), size)], data[:n]))
			if n < len(data) {
				require.ErrorIs(t, err, io.EOF)
			} else {
				require.NoError(t, err)
			}
		}
	}
}

func TestAChangedByteTakesOnlyItsFrame(t *testing.T) {
	key, content := newKey(t, 1).NewFileKey(), randomBytes(2*frameBytes+10)
	file := sealInPieces(key, content, len(content))
	for at := range file {
		file[at] ^= 1
		for frame := range 3 {
			_, err := readerOf(file, key).ReadAt(make([]byte, 1), int64(frame*frameBytes))
			if frame == max(at-HeaderBytes, 0)/sealedBytes {
				require.ErrorContains(t, err, forged)
			} else {
				require.NoError(t, err)
			}
		}
		file[at] ^= 1
	}
}

func TestFramesAndRecordsOpenOnlyInTheirOwnPlace(t *testing.T) {
	store, content := newKey(t, 1), randomBytes(3*frameBytes)
	key, other := store.NewFileKey(), store.NewFileKey()
	file := sealInPieces(key, content, len(content))
	_, err := readerOf(file, other).ReadAt(make([]byte, 1), frameBytes)
	require.ErrorContains(t, err, ForeignFile)
	copy(file[frameOffset(frameBytes):], file[frameOffset(2*frameBytes):])
	n, err := readerOf(file, key).ReadAt(content, 0)
	require.ErrorContains(t, err, forged)
	require.Equal(t, frameBytes, n)

	sealed := key.Records(7).Seal(nil, []byte("record"), 24)
	require.NotEqual(t, sealed, key.Records(7).Seal(nil, []byte("record"), 24))
	for offset, records := range map[int64][]*Records{24: {key.Records(8), other.Records(7)}, 25: {key.Records(7)}} {
		for _, r := range records {
			_, err := r.Open("log", bytes.Clone(sealed), offset)
			require.ErrorIs(t, err, base.ErrCorrupt)
		}
	}
	record, err := key.Records(7).Open("log", sealed, 24)
	require.NoError(t, err)
	require.Equal(t, "record", string(record))
}

func TestEveryBitOfAFramesNumberChangesItsNonce(t *testing.T) {
	var first, other frameNonce
	for bit := range 63 {
		require.NotEqual(t, first.of(0), other.of(1<<bit), "bit %d", bit)
	}
}

func TestASmallFileTellsAWrongKeyFromAnyChange(t *testing.T) {
	key, plain := newKey(t, 1), base.AppendChecksum([]byte("siftman\n\x03\x00\x00\x00content"))
	sealed := key.Seal(plain)
	opened, err := key.Open("file", sealed)
	require.NoError(t, err)
	require.Equal(t, plain, opened)
	for wrong, file := range map[*Key][]byte{nil: sealed, newKey(t, 2): sealed, key: plain} {
		_, err := wrong.Open("file", file)
		require.ErrorIs(t, err, base.ErrKey)
	}
	for at := range len(sealed) - base.ChecksumBytes {
		changed := bytes.Clone(sealed[:len(sealed)-base.ChecksumBytes])
		changed[at] ^= 1
		_, err := key.Open("file", base.AppendChecksum(changed))
		require.ErrorIs(t, err, base.ErrCorrupt, at)
		_, err = key.Open("file", sealed[:at])
		require.ErrorIs(t, err, base.ErrCorrupt, at)
	}
}

func BenchmarkReadABlock(b *testing.B) {
	key := newKey(b, 1).NewFileKey()
	r, data := readerOf(sealInPieces(key, randomBytes(1<<20), 1<<20), key), make([]byte, 4000)
	for i := 0; b.Loop(); i++ {
		_, _ = r.ReadAt(data, int64(i%250*len(data)))
	}
}

func TestSealingDoesNotCopyItsOutputForEachFrame(t *testing.T) {
	const frames = 200
	s, content := NewSealer(newKey(t, 1).NewFileKey()), randomBytes(frames*frameBytes)
	require.Less(t, testing.AllocsPerRun(1, func() { s.Append(nil, content, false) }), frames/2.0)
}
