package integrity

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A valueCheck verifies a version's value files. It reports the first flaw of each.
type valueCheck struct {
	version *tree.Version
	live    map[uint64]uint64 // by file, the bytes that the tables so far refer to
	damage  map[uint64]error
}

// checkTable checks each value that a scanned table has a handle for.
func (c *valueCheck) checkTable(ctx context.Context, scan *tablefile.FileScan) error {
	return scan.Separated(func(key []byte, v *entry.Version) bool {
		var h valuefile.Handle
		file, err := c.version.ValueFileOf(v, &h)
		c.live[h.File] += uint64(h.Length)
		if c.damage[h.File] == nil {
			if err == nil {
				err = file.Reader.CheckValue(ctx, key, &h)
			}
			c.damage[h.File] = err
		}
		return ctx.Err() == nil
	})
}

// finish checks each file as a whole, and returns all the damage. If every table was
// intact, it also compares the manifest's counts of live bytes, by which files are removed.
func (c *valueCheck) finish(ctx context.Context, tablesIntact bool) (damage []error) {
	folder := c.version.Tree.Folder
	for _, f := range c.version.ValueFiles {
		path := folder.Numbered(layout.Values, f.Number)
		if _, err := checkSize(f.File().File, path, f.Size); err != nil {
			c.damage[f.Number] = err
		} else if c.damage[f.Number] == nil {
			c.damage[f.Number] = f.Reader.CheckFile(ctx)
		}
		if tablesIntact && c.live[f.Number] != f.Live {
			reason := fmt.Sprintf("it counts %d live bytes in %s, where the tables refer to %d", f.Live, path, c.live[f.Number])
			damage = append(damage, base.Corrupt(folder.Path(layout.Manifest), 0, reason))
		}
	}
	for _, number := range slices.Sorted(maps.Keys(c.damage)) {
		damage = append(damage, c.damage[number])
	}
	return damage
}

// A scannedValueFile is a value file of a store that is being repaired.
type scannedValueFile struct {
	*valuefile.Reader
	reported bool // Damage has a flaw of it
}

// addValueFile reads a whole value file, and notes what is wrong with it.
func (r *Repairer) addValueFile(ctx context.Context, number uint64, file foundFile) {
	reader, err := valuefile.NewReader(file.pages), file.err
	if err == nil {
		err = reader.CheckFile(ctx)
	}
	if err != nil {
		r.Damage = append(r.Damage, err)
	}
	r.valueFiles[number] = &scannedValueFile{reader, err != nil}
}

// readValue returns v with its value in place of its handle, or nil if the value is lost.
// The value is valid until the next call.
func (r *Repairer) readValue(ctx context.Context, key []byte, v entry.Version) (*entry.Version, error) {
	var h valuefile.Handle
	h.Decode(v.Value) // The scan found it well formed.
	if r.valueFiles[h.File] == nil {
		r.addValueFile(ctx, h.File, r.openUnlisted(layout.Values, h.File))
	}
	f := r.valueFiles[h.File]
	var err error
	switch r.value, err = f.Append(r.value[:0], key, &h); {
	case err == nil:
		v.Value, v.Separated = r.value, false
		return &v, nil
	case isNoDamage(err):
		return nil, err
	case !f.reported:
		f.reported, r.Damage = true, append(r.Damage, err)
	}
	return nil, nil
}
