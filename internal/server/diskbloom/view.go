package diskbloom

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/siftdb/siftdb/internal/server/overlay"
)

// View gives access to the filters in an overlay. It keeps the most recently used
// filter open, so that consecutive operations on one filter decode its header only
// once. It is not safe for concurrent use.
type View struct {
	store   *overlay.Overlay
	current Filter // the open filter; its name is empty if none is open

	// These are kept to reuse their memory.
	key     []byte
	decoded Header
}

// Reset makes v a view of store. It discards changes that were not flushed.
func (v *View) Reset(store *overlay.Overlay) {
	const maxRetainedKeyBytes = 1 << 10 // each idle client has a View
	if cap(v.key) > maxRetainedKeyBytes {
		*v = View{}
	}
	v.store = store
	v.current.close()
}

// Open returns the filter of that name, or nil if there is none. The Filter is
// valid until another filter is opened or created. Open flushes the one that was open before.
func (v *View) Open(name []byte) (*Filter, error) {
	if len(name) == 0 || len(name) > MaxNameSize {
		return nil, nil
	}
	if bytes.Equal(name, v.current.name) {
		return &v.current, nil
	}
	v.key = appendHeaderKey(v.key[:0], name)
	stored, found, err := v.store.Get(v.key)
	if !found {
		return nil, err
	}
	if err := v.decoded.decode(stored); err != nil {
		return nil, err
	}
	return v.open(name, &v.decoded)
}

// open makes a filter the open one.
func (v *View) open(name []byte, h *Header) (*Filter, error) {
	if err := v.Flush(); err != nil {
		return nil, err
	}
	f := &v.current
	f.close()
	layers := f.layers[:0] // f needs a copy of its own
	f.view, f.Header, f.name = v, *h, append(f.name, name...)
	layers = append(layers, h.layers...)
	f.layers = layers
	return f, nil
}

// Create creates and opens an empty filter. The name must hold no filter and no plain value.
func (v *View) Create(name []byte, p Params, sizeLimit int64) (*Filter, error) {
	if len(name) > MaxNameSize {
		return nil, ErrLongName
	}
	h := Header{Params: p, id: rand.Uint64()}
	if err := h.grow(sizeLimit); err != nil {
		return nil, err
	}
	return v.install(name, &h, time.Time{})
}

// install stores a header under a name that holds nothing, and opens that filter.
func (v *View) install(name []byte, h *Header, expiry time.Time) (*Filter, error) {
	f, err := v.open(name, h)
	if err != nil {
		return nil, err
	}
	// An expired plain value could otherwise come back beside the filter, if the clock stepped back.
	if err := v.store.Delete(name); err != nil {
		return nil, err
	}
	return f, f.SetExpiry(expiry)
}

// Flush writes the header that Add has changed. Call it before the overlay's writes are committed.
func (v *View) Flush() error {
	if !v.current.headerDirty {
		return nil
	}
	expiry, err := v.current.Expiry()
	if err != nil {
		return err
	}
	return v.current.SetExpiry(expiry)
}

// Each calls fn for every filter, in order of name. The name and the header are
// valid only during the call.
func (v *View) Each(fn func(name []byte, h *Header, expiry time.Time) error) (err error) {
	if err := v.Flush(); err != nil {
		return err
	}
	it := v.store.NewIterator([]byte(HeaderPrefix))
	defer func() { err = errors.Join(it.Close(), err) }()
	var h Header
	for ok := it.SeekGE(nil); ok; ok = it.Next() {
		if err := h.decode(it.Value()); err != nil {
			return fmt.Errorf("key %x: %w", it.Key(), err)
		}
		if err := fn(it.Key()[len(HeaderPrefix):], &h, it.Expiry()); err != nil {
			return err
		}
	}
	return nil
}
