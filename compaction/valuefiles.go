package compaction

import (
	"cmp"
	"slices"

	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
)

// A value file is removed once no table refers to it. To bring that about, a compaction
// rewrites a table that does, and moves the table's values out of that file.
//
// These jobs count as required, since garbage would otherwise grow as fast as values are overwritten. Each table
// lists what it refers to in its own file and not in the manifest, since with scattered keys every table refers to
// nearly every value file.
//
// A value file takes about 14 bytes and two keys of the manifest. At a terabyte of values, with keys of 16 bytes and
// the default memtable, the manifests add about a third to what a flush writes.

// These shares of the value files may be garbage: while writes continue, and in an idle
// store. The higher the share, the emptier a file gets before its values are moved.
const (
	busyValueGarbage = 0.23
	idleValueGarbage = 0.2
)

const (
	// The files that are emptied together hold at least sweepMemtables' worth of bytes, and
	// sweepTableRatio times the size of the tables that refer to them, since each of those is rewritten.
	sweepMemtables, sweepTableRatio = 4, 8
	// valueFileEntryBytes is about what the manifest holds for a value file, besides its bounds.
	valueFileEntryBytes = 12
)

// leastValueFileBytes returns the size under which a value file counts as small. Each
// compaction moves the values that it meets out of such files, as if they were in the tables.
// So small files are about as many as tables. The file of a full memtable is seldom small.
func (p *Picker) leastValueFileBytes(v *tree.Version) uint64 {
	total, _ := v.ValueBytes()
	var entryBytes float64
	for _, f := range v.ValueFiles {
		entryBytes += float64(valueFileEntryBytes+len(f.Bounds.Start)+len(f.Bounds.End)) / float64(len(v.ValueFiles))
	}
	return min(p.leastBytes(total, entryBytes), p.memtableBytes/8)
}

// sizeValueFiles sets the sizes of the value files that out writes and empties.
func (p *Picker) sizeValueFiles(out *Output, v *tree.Version) {
	out.ValueFileBytes = min(p.memtableBytes, maxFileBytes(v.DataBytes()))
	out.SmallFileBytes = p.leastValueFileBytes(v)
}

func garbageShare(f tree.ValueFile) float64 { return float64(f.Garbage()) / float64(f.Size) }

// ExcessValueGarbage returns by what share of the value files their garbage is over the limit for a busy store, or 0.
func (*Picker) ExcessValueGarbage(v *tree.Version) float64 {
	total, garbage := v.ValueBytes()
	return max(float64(garbage)/float64(max(total, 1))-busyValueGarbage, 0)
}

// emptyValueFiles returns the next step in emptying the value files that hold the most
// garbage, or nil if there is little enough. It loads the references of tables.
func (s *search) emptyValueFiles() *Compaction {
	limit, leastGain := busyValueGarbage, busyGarbageShare
	if s.Idle {
		limit, leastGain = idleValueGarbage, idleGarbageShare
	}
	if total, garbage := s.version.ValueBytes(); float64(garbage) <= max(limit*float64(total), s.limits.minGarbage) {
		return nil
	}
	return s.emptyWorst(leastGain, func(f tree.ValueFile) bool { return garbageShare(f) >= limit })
}

// emptyRequestedValueFiles is emptyValueFiles for a request whose tables are done. Of the files from before it
// that may have values of its range, it empties each that has any garbage or does not suit the store's settings.
func (s *search) emptyRequestedValueFiles() *Compaction {
	r := s.Request
	return s.emptyWorst(0, func(f tree.ValueFile) bool {
		unsuited := f.Compression != r.Settings.Compression || f.Shortest < r.Settings.LargeValueBytes()
		return f.Number < r.NextNumber && f.Bounds.Overlaps(r.Span) && (unsuited || f.Garbage() > 0)
	})
}

// emptyWorst returns a job that moves values out of the wanted files that have the largest share
// of garbage. It returns nil if emptying them would free less than leastGain of what it reads.
//
// A job rewrites one table. That makes those files emptier still, so the next job
// chooses them again, even after the store has been closed.
func (s *search) emptyWorst(leastGain float64, wanted func(tree.ValueFile) bool) *Compaction {
	worst := worstFirst(s.version.ValueFiles, wanted)
	if len(worst) == 0 {
		return nil
	}
	for bytes := sweepMemtables * s.memtableBytes; ; bytes *= 2 {
		files := firstBytes(worst, bytes)
		var gain, live uint64
		for _, f := range files {
			gain, live = gain+f.Garbage(), live+f.Live
		}
		tableBytes := tree.Size(referringTables(s.levels, numbersOf(files)))
		if len(files) < len(worst) && gain+live < sweepTableRatio*tableBytes {
			continue
		}
		if float64(gain) < leastGain*float64(live+tableBytes) {
			return nil
		}
		return s.relocation(firstBytes(files, s.limits.bytes))
	}
}

// worstFirst returns the wanted files, starting with the one that has the largest share of garbage.
func worstFirst(files []tree.ValueFile, wanted func(tree.ValueFile) bool) []tree.ValueFile {
	files = slices.DeleteFunc(slices.Clone(files), func(f tree.ValueFile) bool { return !wanted(f) })
	slices.SortStableFunc(files, func(a, b tree.ValueFile) int { return cmp.Compare(garbageShare(b), garbageShare(a)) })
	return files
}

// firstBytes returns the first files that together have at most this size, or else the first one.
func firstBytes(files []tree.ValueFile, bytes uint64) []tree.ValueFile {
	count, total := 1, files[0].Size
	for ; count < len(files) && total+files[count].Size <= bytes; count++ {
		total += files[count].Size
	}
	return files[:count]
}

func numbersOf(files []tree.ValueFile) map[uint64]bool {
	numbers := make(map[uint64]bool, len(files))
	for _, f := range files {
		numbers[f.Number] = true
	}
	return numbers
}

// referringTables returns the tables that refer to any of the files, from the top level down. A table
// whose references cannot be read is among them, so that the job which rewrites it reports the error.
func referringTables(levels *tree.Levels, files map[uint64]bool) []*tree.Table {
	return slices.DeleteFunc(slices.Concat(levels[:]...), func(t *tree.Table) bool {
		references, err := t.References()
		return err == nil && !slices.ContainsFunc(references, func(r valuefile.Reference) bool { return files[r.File] })
	})
}

// relocation returns a job that moves the files' values out of a table that refers to the first of them.
func (s *shape) relocation(files []tree.ValueFile) *Compaction {
	tables := referringTables(s.levels, numbersOf(files[:1]))
	if len(tables) == 0 { // the manifest counts bytes that no table has, which Verify reports
		return nil
	}
	level := slices.IndexFunc(s.levels[:], func(level []*tree.Table) bool { return slices.Contains(level, tables[0]) })
	job := s.rewrite("value files", level, tables[:1])
	job.Relocate = numbersOf(files)
	references, _ := tables[0].References()
	for _, r := range references {
		if job.Relocate[r.File] {
			job.relocatedBytes += r.Bytes
		}
	}
	return job
}
