package compaction

import (
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// Each flush and compaction writes the whole manifest, so the number of tables is
// what keeps those writes small beside the data.
//
// A table is half the size of a memtable until the last level would hold n of them, and from then on tables grow with
// the store. With the default memtable, n is mostTables for keys of up to 40 bytes. For any key order and
// compression, the last level has at most 2n + spareTables tables once compaction has caught up, and the store about
// 3n.
//
// The price is that one job is a large part of a store whose n is small, as with a memtable under 256 KiB or keys of
// kilobytes. And a large store that is opened with a much smaller memtable than before joins its tables once.
const (
	// manifestShare is the part of a memtable's size that the last level's entries
	// in the manifest should take, unless that allows fewer tables than fewestTables.
	manifestShare            = 1.0 / 32
	fewestTables, mostTables = 64, 4096
	// manifestEntryBytes is about what the manifest holds for a table, besides its bounds.
	manifestEntryBytes = 48
	// tinyTableBytes is the size under which tables are joined in a store of any size.
	tinyTableBytes = 128 << 10
	// spareTables is how many small tables any level may have.
	spareTables = 8
)

// leastPieceBytes is the size under which no file is cut for the sake of a full disk.
const leastPieceBytes = 2 << 20

// maxFileBytes bounds the tables and value files of a store of this size. The store keeps a reserve with room
// to rewrite its largest file, and that must be a small part of it. So a small store flushes in pieces.
func maxFileBytes(storeBytes uint64) uint64 { return max(storeBytes/16, leastPieceBytes) }

// leastTableBytes returns the size under which a table counts as small. It grows with
// the last level, so that the number of tables does not. New tables have this size, or
// half a memtable's if that is more.
func (p *Picker) leastTableBytes(last []*tree.Table) uint64 {
	var entryBytes float64
	for _, t := range last {
		entryBytes += float64(manifestEntryBytes+len(t.Bounds.Start)+len(t.Bounds.End)) / float64(len(last))
	}
	return p.leastBytes(tree.Size(last), entryBytes)
}

// leastBytes returns the size that files need, if together they have total bytes and each takes entryBytes of the manifest.
func (p *Picker) leastBytes(total uint64, entryBytes float64) uint64 {
	files := min(max(manifestShare*float64(p.memtableBytes)/max(entryBytes, 1), fewestTables), mostTables)
	return max(total/uint64(files), min(p.memtableBytes/2, tinyTableBytes), 1)
}

// joinSmallTables returns a compaction that makes one table of some small neighbours,
// or nil if no level has too many tables. A level has too many when it has over twice
// as many as its size and the limit on overlap call for. Some neighbours then fit in one.
func (s *search) joinSmallTables() *Compaction {
	least := s.leastTableBytes(s.levels[tree.LastLevel])
	for level := 1; level <= tree.LastLevel; level++ {
		tables, next := s.levels[level], []*tree.Table(nil)
		if level < tree.LastLevel {
			next = s.levels[level+1]
		}
		if len(tables) <= spareTables+2*(int(tree.Size(tables)/least)+len(next)/s.limits.overlap) {
			continue
		}
		fitsOneTable := func(from, to int) bool {
			return tree.Size(tables[from:to]) <= s.tableBytes && s.limits.allow(to-from, tree.Size(tables[from:to])) &&
				len(overlapping(next, hull(tables[from:to]))) <= s.limits.overlap && countRanges(tables[from:to]) <= uint64(s.memory.TableTombstones())
		}
		// The job starts from the smallest pair, and takes in the neighbours that are no
		// larger than what it has. So a table that is rewritten for this grows by a good part.
		from, to := 0, 0
		for i := range len(tables) - 1 {
			if (to == 0 || tree.Size(tables[i:i+2]) < tree.Size(tables[from:to])) && fitsOneTable(i, i+2) {
				from, to = i, i+2
			}
		}
		for to > 0 {
			switch joined := tree.Size(tables[from:to]); {
			case from > 0 && tables[from-1].Size <= joined && fitsOneTable(from-1, to):
				from--
			case to < len(tables) && tables[to].Size <= joined && fitsOneTable(from, to+1):
				to++
			default:
				job := s.rewrite("small tables", level, tables[from:to])
				job.Join = true
				return job
			}
		}
	}
	return nil
}
