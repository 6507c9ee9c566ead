package crypt

import (
	"cmp"
	"crypto/cipher"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base"
)

// A file that is written once is cut into frames of one size, but for the last:
//
//	header | (encrypted frame | tag)...
//
// So any of its bytes can be read without an index, and what reads pages or parts of them knows nothing of
// encryption. The manifest has the file's size, which shows whether frames have been cut off.
// A nonce is the frame's number from 0, in eight little-endian bytes, and four zeros. There is no additional data.
const (
	// frameBytes is small beside a block, since a read decrypts up to a frame too much at each end, and damage takes a whole frame.
	frameBytes  = 1 << 10
	sealedBytes = frameBytes + tagBytes
	// framesPerRead bounds a Reader's buffer. It allows for the longest read ahead.
	framesPerRead = 130
)

// ForeignFile is the Reason for an encrypted file that has another's name.
const ForeignFile = "not the file that the manifest describes"

// PlainSize returns how many bytes of content a file with this key has, if it has size bytes.
func (f *FileKey) PlainSize(size uint64) uint64 {
	if f == nil {
		return size
	}
	size -= min(size, HeaderBytes)
	return size/sealedBytes*frameBytes + max(size%sealedBytes, tagBytes) - tagBytes
}

// frameOffset returns where the frame starts that holds the content's byte at offset.
func frameOffset(offset int64) int64 { return HeaderBytes + offset/frameBytes*sealedBytes }

// FrameSpan returns where the frames lie that hold these bytes of the content.
func FrameSpan(offset, length int64) (storedOffset, storedLength int64) {
	return frameOffset(offset), frameOffset(offset+length-1) + sealedBytes - frameOffset(offset)
}

type frameNonce [nonceBytes]byte

func (n *frameNonce) of(frame int64) []byte {
	binary.LittleEndian.PutUint64(n[:], uint64(frame))
	return n[:]
}

// A Sealer cuts the content of one file into frames, and seals them.
type Sealer struct {
	gcm    cipher.AEAD
	header []byte // nil once it has been given out
	frames int64  // that have been sealed
	nonce  frameNonce
	rest   []byte // the start of the next frame
}

// NewSealer returns the sealer of a new file. No key may be given to it twice.
func NewSealer(key *FileKey) *Sealer { return &Sealer{gcm: key.gcm(), header: key.Header()} }

// Append takes more content, and appends the file's next bytes to dst. Unless the content is the last, it may hold some back.
func (s *Sealer) Append(dst, content []byte, last bool) []byte {
	dst = append(dst, s.header...)
	s.header = nil
	for len(s.rest)+len(content) >= frameBytes {
		frame := content[:frameBytes-len(s.rest)]
		content = content[len(frame):]
		if len(s.rest) > 0 {
			frame = append(s.rest, frame...)
			s.rest = frame[:0]
		}
		dst = s.seal(dst, frame)
	}
	s.rest = append(s.rest, content...)
	if last && len(s.rest) > 0 {
		dst = s.seal(dst, s.rest)
	}
	return dst
}

func (s *Sealer) seal(dst, frame []byte) []byte {
	s.frames++
	dst = slices.Grow(dst, sealedBytes) // Seal would leave no room to spare, and so copy all of dst for each frame
	return s.gcm.Seal(dst, s.nonce.of(s.frames-1), frame, nil)
}

// A Reader reads the content of a file of frames. It is safe for concurrent use.
type Reader struct {
	file io.ReaderAt
	path string
	size int64 // of the content
	key  *FileKey
	gcm  func() cipher.AEAD // which takes memory, and so is made on first use
}

// NewReader returns a reader of a file of size bytes, without reading anything.
func NewReader(file io.ReaderAt, path string, size uint64, key *FileKey) *Reader {
	return &Reader{file, path, int64(key.PlainSize(size)), key, sync.OnceValue(key.gcm)}
}

type readBuffer struct {
	nonce  frameNonce
	stored [HeaderBytes + framesPerRead*sealedBytes]byte
}

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// ReadAt implements io.ReaderAt. It stops with ErrCorrupt at the first frame that is not authentic.
func (r *Reader) ReadAt(data []byte, offset int64) (done int, err error) {
	buffer := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffer)
	for done < len(data) && err == nil {
		var n int
		n, err = r.readSome(data[done:], offset+int64(done), buffer)
		done += n
	}
	return done, err
}

// readSome fills as much of data as one read of the file allows.
func (r *Reader) readSome(data []byte, offset int64, buffer *readBuffer) (done int, _ error) {
	if offset >= r.size {
		return 0, io.EOF
	}
	start := offset / frameBytes * frameBytes
	end := min(offset+int64(len(data)), start+framesPerRead*frameBytes, r.size)
	lastStart := (end - 1) / frameBytes * frameBytes
	from, to := frameOffset(start), frameOffset(lastStart)+min(r.size-lastStart, frameBytes)+tagBytes
	if start == 0 { // the header is checked with the first frame
		from = 0
	}
	n, readErr := r.file.ReadAt(buffer.stored[:to-from], from)
	if start == 0 && n >= HeaderBytes && [HeaderBytes]byte(buffer.stored[:]) != r.key.header {
		return 0, r.flaw(0)
	}
	gcm := r.gcm()
	for at := start; at < end; at += frameBytes {
		first, length := int(frameOffset(at)-from), int(min(r.size-at, frameBytes))
		if first+length+tagBytes > n {
			return done, cmp.Or(readErr, io.EOF)
		}
		sealed := buffer.stored[first:][:length+tagBytes]
		frame, err := gcm.Open(sealed[:0], buffer.nonce.of(at/frameBytes), sealed, nil)
		if err != nil {
			return done, r.flaw(frameOffset(at))
		}
		done += copy(data[done:], frame[max(offset-at, 0):])
	}
	return done, nil
}

// flaw returns the error for bytes at offset that are not authentic. It tells another file from a damaged
// one, since the right file may be put back: that has another salt, and its first frame fails too.
func (r *Reader) flaw(offset int64) error {
	start := make([]byte, HeaderBytes+min(r.size, frameBytes)+tagBytes)
	n, _ := r.file.ReadAt(start, 0) // what cannot be read counts as damaged
	if n >= HeaderBytes && hasMagic(start) && [HeaderBytes]byte(start) != r.key.header {
		if _, err := r.gcm().Open(nil, new(frameNonce).of(0), start[HeaderBytes:], nil); err != nil {
			return base.Corrupt(r.path, 0, ForeignFile)
		}
	}
	return base.Corrupt(r.path, offset, forged)
}
