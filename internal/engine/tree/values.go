package tree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A ValueFile is a value file as one version sees it.
type ValueFile struct {
	manifest.ValueFile
	*openValueFile
}

// An openValueFile is shared by all versions. Its file is removed once no pinned version holds it.
type openValueFile struct {
	Reader *valuefile.Reader
	file   *filecache.File
}

func (t *Tree) openValueFile(meta manifest.ValueFile) ValueFile {
	path := t.Folder.Numbered(layout.Values, meta.Number)
	file := t.file(layout.Values.Name(meta.Number))
	reader := valuefile.NewReader(page.NewReader(file, path, meta.Size, meta.Key))
	reader.Memory = t.Memory
	return ValueFile{meta, &openValueFile{Reader: reader, file: file}}
}

func findValueFile(sorted []ValueFile, number uint64) *ValueFile {
	if i, ok := slices.BinarySearchFunc(sorted, number, func(f ValueFile, n uint64) int { return cmp.Compare(f.Number, n) }); ok {
		return &sorted[i]
	}
	return nil
}

// ValueFileOf decodes the handle of a separated value into h, and returns its file.
func (v *Version) ValueFileOf(separated *entry.Version, h *valuefile.Handle) (*ValueFile, error) {
	if h.Decode(separated.Value) {
		if f := findValueFile(v.ValueFiles, h.File); f != nil {
			return f, nil
		}
	}
	return nil, v.Tree.unlistedValueFile(h.File)
}

func (t *Tree) unlistedValueFile(number uint64) error {
	reason := fmt.Sprintf("a table refers to bytes of %s that the manifest does not list", layout.Values.Name(number))
	return base.Corrupt(t.Folder.Path(layout.Manifest), 0, reason)
}

// References returns what the table refers to in each value file. It may have to read them.
func (t *Table) References() ([]valuefile.Reference, error) {
	if t.WrittenReferences != nil {
		return t.WrittenReferences, nil
	}
	return t.Sections.References()
}

// dropped returns the tables that leave the tree.
func (e *Edit) dropped() []*Table {
	return slices.DeleteFunc(slices.Clone(e.Removed), func(t *Table) bool { return slices.Contains(e.Moved, t) })
}

// loadReferences loads the references that the edit will need, so that they are not read while other edits wait.
func (e *Edit) loadReferences() {
	for _, t := range e.dropped() {
		_, _ = t.References() // editValueFiles tries again, and reports the error
	}
}

// editValueFiles gives next, whose levels e has changed, its value files. They are those of
// old and of e, with their live bytes brought up to date, less the ones that have none.
func (t *Tree) editValueFiles(old, next *Version, e *Edit) error {
	files := slices.Clone(old.ValueFiles)
	for _, meta := range e.ValueFiles {
		meta.Live = 0
		files = append(files, t.openValueFile(meta))
	}
	slices.SortFunc(files, func(a, b ValueFile) int { return cmp.Compare(a.Number, b.Number) })
	err := cmp.Or(t.countLive(files, e.Written, 1), t.countLive(files, e.dropped(), -1))
	if errors.Is(err, base.ErrCorrupt) { // a damaged table can still be dropped unread
		for i := range files {
			files[i].Live = 0
		}
		err = t.countLive(files, slices.Concat(next.Levels[:]...), 1)
	}
	next.ValueFiles = slices.DeleteFunc(files, func(f ValueFile) bool { return f.Live == 0 })
	return err
}

// countLive adds the references of the tables to the files' live bytes or, if sign is -1, subtracts them.
func (t *Tree) countLive(files []ValueFile, tables []*Table, sign int64) error {
	for _, table := range tables {
		references, err := table.References()
		if err != nil {
			return err
		}
		for _, r := range references {
			f := findValueFile(files, r.File)
			if f == nil || sign < 0 && f.Live < r.Bytes {
				return t.unlistedValueFile(r.File)
			}
			f.Live += uint64(sign * int64(r.Bytes))
		}
	}
	return nil
}

// ValueBytes returns the size of all value files, and how much of that is garbage.
func (v *Version) ValueBytes() (total, garbage uint64) { return v.valueBytes, v.valueGarbage }
