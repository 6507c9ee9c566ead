package merge

import (
	"bytes"
	"errors"

	"github.com/siftdb/siftdb/compaction"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/damage"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A separator puts each value that an output takes where it belongs: a small one in
// the table, and a large one in a value file. A large value that is in a value file
// already usually stays there, and only its handle is copied.
type separator struct {
	compaction.Output               // SmallValueBytes counts down
	version           *tree.Version // lists the value files of the input; if it is nil, no value leaves its file
	largeBytes        int           // the length from which a value is large

	files   []manifest.ValueFile // finished
	writer  *valuefile.Writer    // of the current file, or nil
	current manifest.ValueFile
	handles []byte // those of the current key that are new
}

// placeValues changes the versions of key, in place, to what the table must hold.
func (o *output) placeValues(key []byte, versions []entry.Version) error {
	o.values.handles = o.values.handles[:0]
	for i := range versions {
		if v := &versions[i]; v.Separated || len(v.Value) >= o.values.largeBytes {
			if err := o.placeValue(key, v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *output) placeValue(key []byte, v *entry.Version) error {
	s := &o.values
	if v.Separated && s.version == nil {
		return nil
	}
	if v.Separated {
		var h valuefile.Handle
		from, err := s.version.ValueFileOf(v, &h)
		switch {
		case err != nil:
			return err
		case !s.Relocate[from.Number] && !s.takeSmall(from, uint64(h.Length)):
			return nil
		case int(h.Size) >= s.largeBytes && from.Compression == o.options.Compression:
			return o.copyValue(key, v, from, h)
		}
		// The store's settings have changed since the value was written.
		value, err := from.Reader.Append(nil, key, &h)
		if _, damaged := errors.AsType[*damage.Loss](err); damaged { // it can only be copied as it is
			return o.copyValue(key, v, from, h)
		}
		if err != nil {
			return err
		}
		v.Value, v.Separated = value, false
		if len(value) < s.largeBytes {
			return nil
		}
	}
	return o.writeValue(key, v, func(w *valuefile.Writer) (valuefile.Handle, error) { return w.Add(key, v.Value) })
}

func (o *output) copyValue(key []byte, v *entry.Version, from *tree.ValueFile, h valuefile.Handle) error {
	err := o.writeValue(key, v, func(w *valuefile.Writer) (valuefile.Handle, error) { return w.Copy(from.Reader, key, h) })
	if loss, ok := errors.AsType[*damage.Loss](err); ok {
		loss.MinSeq, loss.MaxSeq = v.Seq, v.Seq
	}
	return o.merger.survive(err)
}

// takeSmall reports whether length bytes should move because their file is small.
func (s *separator) takeSmall(from *tree.ValueFile, length uint64) bool {
	if from.Size >= s.SmallFileBytes || length > s.SmallValueBytes {
		return false
	}
	s.SmallValueBytes -= length
	return true
}

// writeValue calls write with the current value file, and gives v the handle that it returns.
func (o *output) writeValue(key []byte, v *entry.Version, write func(*valuefile.Writer) (valuefile.Handle, error)) error {
	s := &o.values
	if s.writer != nil && s.ValueFileBytes > 0 && s.writer.Bytes() >= s.ValueFileBytes {
		if err := o.finishValueFile(); err != nil {
			return err
		}
	}
	if s.writer == nil {
		number := o.newNumber()
		s.current = manifest.ValueFile{Number: number, Compression: o.options.Compression, Shortest: v.Len(), Bounds: keys.Range{Start: bytes.Clone(key)}}
		pages, err := page.Create(o.folder.FS, o.folder.Numbered(layout.Values, number), o.options.Key, o.options.Canceled)
		if err != nil {
			return err
		}
		s.writer = valuefile.NewWriter(pages, number, o.options.Compression)
	}
	h, err := write(s.writer)
	s.current.Shortest = min(s.current.Shortest, v.Len())
	s.current.Bounds.End = keys.After(key)
	start := len(s.handles)
	s.handles = h.Append(s.handles)
	v.Value, v.Separated = s.handles[start:], true
	return err
}

// finishValueFile ends the current value file, if there is one.
func (o *output) finishValueFile() (err error) {
	s := &o.values
	if s.writer == nil {
		return nil
	}
	s.current.Live, s.current.Key = s.writer.Bytes(), s.writer.Key()
	s.current.Size, err = s.writer.Finish()
	s.writer = nil
	if err == nil {
		s.files = append(s.files, s.current)
	}
	return err
}

// abandonValueFiles removes the value files written so far. The next Open removes any that are left.
func (o *output) abandonValueFiles() {
	if o.values.writer != nil {
		o.values.writer.Abort()
	}
	for _, f := range o.values.files {
		_ = o.folder.FS.Remove(o.folder.Numbered(layout.Values, f.Number))
	}
	o.values.files = nil
}
