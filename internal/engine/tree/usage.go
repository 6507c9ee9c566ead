package tree

import (
	"strings"

	"github.com/siftdb/siftdb/internal/base/layout"
)

// DiskBytes returns the size of the files in the store's folder, and the part of it that flushed logs take.
// It looks in the folder for all but v's own tables and value files, so it includes those that only an
// iterator still holds, and those that are being written. It leaves out what it cannot see.
func (v *Version) DiskBytes() (total, flushedLogs uint64) {
	known := map[uint64]bool{}
	for _, run := range v.Runs {
		for _, t := range run.Tables {
			known[t.Number] = true
		}
	}
	for _, f := range v.ValueFiles {
		known[f.Number] = true
	}
	total = v.tableBytes + v.valueBytes
	folder := v.Tree.Folder
	names, _ := folder.FS.List(folder.Dir)
	for _, name := range names {
		kind, number, numbered := layout.Parse(name)
		if numbered && known[number] || strings.HasPrefix(name, ".") {
			continue
		}
		info, err := folder.FS.Stat(folder.Path(name))
		if err != nil || info.IsDir() {
			continue
		}
		total += uint64(info.Size())
		if numbered && kind == layout.Log && len(v.Logs) > 0 && number < v.Logs[0].Number {
			flushedLogs += uint64(info.Size())
		}
	}
	return total, flushedLogs
}
