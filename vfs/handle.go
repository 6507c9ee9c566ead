package vfs

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"sync/atomic"
	"syscall"
)

// maxFileSize keeps a wild offset from asking for more than a slice can hold.
const maxFileSize = min(math.MaxInt, 1<<40)

// A handle is an open file of a Mem.
type handle struct {
	mem      *Mem
	at       dirEntry
	name     string
	writable bool
	closed   atomic.Bool
}

// newHandle needs m.mu.
func (m *Mem) newHandle(at dirEntry, name string, writable bool) *handle {
	m.opened[at]++
	return &handle{mem: m, at: at, name: name, writable: writable}
}

// check returns why a call on the length bytes from off must fail, or nil.
func (h *handle) check(op Op, off int64, length int) error {
	changes := op == OpWrite || op == OpTruncate
	var cause error
	switch {
	case h.closed.Load():
		cause = fs.ErrClosed
	case off < 0:
		cause = syscall.EINVAL
	case changes && !h.writable:
		cause = syscall.EBADF
	case changes && off > maxFileSize-int64(length):
		cause = syscall.EFBIG
	default:
		cause = h.mem.fault(op, h.name)
	}
	return pathError(string(op), h.name, cause)
}

// change runs fn on the file's content, excluding readers and images.
func (h *handle) change(fn func(*content)) {
	h.mem.mu.RLock()
	defer h.mem.mu.RUnlock()
	c := h.at.node.content
	c.mu.Lock()
	defer c.mu.Unlock()
	fn(c)
}

func (h *handle) ReadAt(p []byte, off int64) (int, error) {
	if err := h.check(OpRead, off, len(p)); err != nil {
		return 0, err
	}
	return h.at.node.content.readAt(p, off)
}

func (h *handle) WriteAt(p []byte, off int64) (int, error) {
	err := h.check(OpWrite, off, len(p))
	if err != nil {
		if !errors.Is(err, io.ErrShortWrite) {
			return 0, err
		}
		p = p[:len(p)/2]
	}
	if len(p) > 0 {
		h.change(func(c *content) { c.write(p, int(off)) })
	}
	return len(p), err
}

func (h *handle) Truncate(size int64) error {
	err := h.check(OpTruncate, size, 0)
	if err == nil {
		h.change(func(c *content) { c.truncate(int(size)) })
	}
	return err
}

func (h *handle) Size() (int64, error) {
	if err := h.check(OpStat, 0, 0); err != nil {
		return 0, err
	}
	return h.at.node.content.size(), nil
}

func (h *handle) Sync() error {
	err := h.check(OpSync, 0, 0)
	switch {
	case err == nil:
		h.change((*content).sync)
	case !h.closed.Load():
		h.change((*content).markClean)
	}
	return err
}

func (h *handle) SyncData() error { return h.Sync() }

func (h *handle) Close() error {
	if h.closed.Swap(true) {
		return pathError("close", h.name, fs.ErrClosed)
	}
	h.mem.mu.Lock()
	defer h.mem.mu.Unlock()
	h.mem.opened[h.at]--
	if h.mem.opened[h.at] == 0 {
		delete(h.mem.opened, h.at)
	}
	return nil
}
