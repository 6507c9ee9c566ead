package sstable

import (
	"path/filepath"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// readSeparated gives v its value, if that is in a value file. It is for a Reader from
// Open, which finds that file beside its table.
func (r *Reader) readSeparated(key []byte, v *entry.Version) error {
	if !v.Separated {
		return nil
	}
	var h valuefile.Handle
	if !h.Decode(v.Value) {
		return r.sections.Corrupt(0, "malformed value handle")
	}
	path := filepath.Join(filepath.Dir(r.sections.Path), layout.Values.Name(h.File))
	file, err := r.fs.Open(path)
	if err != nil {
		return layout.MissingIsCorrupt(path, err)
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	v.Value, err = valuefile.NewReader(page.NewReader(file, path, uint64(size), nil)).Append(nil, key, &h)
	v.Separated = false
	return err
}
