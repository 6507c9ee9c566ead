package harness

import (
	"bytes"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine/mark"
	"github.com/siftdb/siftdb/vfs"
)

// EncryptionKey returns one of several keys, or nil for 0.
func EncryptionKey(i int) []byte {
	if i == 0 {
		return nil
	}
	return Value(i, crypt.KeyBytes)
}

// A SpyFS calls Wrote after each write, even a failed one.
type SpyFS struct {
	vfs.FS
	Wrote func(Write)
}

// A Write is one call of WriteAt.
type Write struct {
	Path   string
	File   vfs.File
	Data   []byte
	Offset int64
}

// content returns what the file would hold if the write had succeeded.
func (w Write) content() []byte {
	size, _ := w.File.Size()
	content := make([]byte, max(size, w.Offset+int64(len(w.Data))))
	_, _ = w.File.ReadAt(content, 0) // it ends early after a failed write
	copy(content[w.Offset:], w.Data)
	return content
}

// Create implements vfs.FS.
func (s *SpyFS) Create(name string) (vfs.File, error) { return s.open(s.FS.Create, name) }

// OpenWrite implements vfs.FS.
func (s *SpyFS) OpenWrite(name string) (vfs.File, error) { return s.open(s.FS.OpenWrite, name) }

func (s *SpyFS) open(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	return spiedFile{file, s, name}, nil
}

type spiedFile struct {
	vfs.File
	fs   *SpyFS
	path string
}

func (f spiedFile) WriteAt(data []byte, offset int64) (int, error) {
	defer f.fs.Wrote(Write{f.path, f.File, data, offset})
	return f.File.WriteAt(data, offset)
}

// Nonces fails its test if a salt and a nonce ever come with two different ciphertexts, on any of the disks that it watches.
type Nonces struct {
	T    testing.TB
	mu   sync.Mutex
	seen map[string][]byte
}

// Watch returns fs with its writes checked.
func (n *Nonces) Watch(fs vfs.FS) vfs.FS { return &SpyFS{fs, n.wrote} }

// Count returns how many have been seen.
func (n *Nonces) Count() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.seen)
}

func (n *Nonces) wrote(w Write) {
	path, content := w.Path, w.content()
	const ownMagicBytes, nonceBytes = 8, 12
	switch kind, number, numbered := layout.Parse(filepath.Base(path)); {
	case kind == layout.Log:
		framer := logformat.Framer{Number: number}
		// Each record is whole when it is written. One that is not has been torn by a power cut, and was noted before that.
		for at := logformat.FileHeaderBytes; ; {
			record := framer.Payload(content, at)
			if record == nil {
				return
			}
			n.note(path, content, record[:min(nonceBytes, len(record))], record)
			at += logformat.RecordHeaderBytes + len(record)
		}
	case numbered:
		n.note(path, content, nil, content)
	case strings.HasPrefix(filepath.Base(path), layout.Mark):
		for slot := content; len(slot) >= mark.FileBytes/2; slot = slot[mark.FileBytes/2:] {
			if sealed, whole := base.CutChecksum(slot[:mark.FileBytes/2]); whole {
				n.note(path, slot[ownMagicBytes:], nil, sealed)
			}
		}
	case len(content) > ownMagicBytes:
		n.note(path, content[ownMagicBytes:], nil, content)
	}
}

// note takes the start of a ciphertext, unless header is that of a plain file.
func (n *Nonces) note(path string, header, nonce, sealed []byte) {
	if len(header) < crypt.HeaderBytes || (*crypt.Key)(nil).Check(path, header) == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seen == nil {
		n.seen = map[string][]byte{}
	}
	id := string(header[:crypt.HeaderBytes]) + string(nonce)
	switch earlier := n.seen[id]; {
	case bytes.HasPrefix(sealed, earlier):
		n.seen[id] = bytes.Clone(sealed)
	case !bytes.HasPrefix(earlier, sealed):
		n.T.Errorf("%s uses a key and a nonce again", path)
	}
}
