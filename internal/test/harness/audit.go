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

// A SpyFS calls Wrote after each write, even a failed one, with its bytes and the file.
type SpyFS struct {
	vfs.FS
	Wrote func(path string, data []byte, file vfs.File)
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
	defer f.fs.Wrote(f.path, data, f.File)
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

func (n *Nonces) wrote(path string, _ []byte, file vfs.File) {
	size, _ := file.Size()
	content := make([]byte, size)
	read, _ := file.ReadAt(content, 0)
	content = content[:read]
	const ownMagicBytes, nonceBytes = 8, 12
	switch kind, number, numbered := layout.Parse(filepath.Base(path)); {
	case kind == layout.Log:
		framer := logformat.Framer{Number: number}
		for at := logformat.FileHeaderBytes; ; {
			length, _, ok := framer.Header(content, at)
			if !ok {
				return
			}
			at += logformat.RecordHeaderBytes
			// A failed write may leave a part of a record, and then padding.
			if record := bytes.TrimRight(content[at:min(at+length, len(content))], "\x00"); len(record) > nonceBytes {
				n.note(path, content, record[:nonceBytes], record)
			}
			at += length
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
