package compaction

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/snapshot"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/internal/engine/valuefile"
	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

// The top of testdata/pick.txt explains the notation.
func TestPick(t *testing.T) {
	text, err := os.ReadFile("testdata/pick.txt")
	require.NoError(t, err)
	cases := strings.Split(string(text), "\n\n== ")[1:]
	require.NotEmpty(t, cases)
	for _, c := range cases {
		lines := strings.Split(strings.TrimSpace(c), "\n")
		t.Run(lines[0], func(t *testing.T) {
			f := &fixture{t: t, folder: layout.Folder{FS: vfs.NewMem()}, bitsPerKey: 10, memtableBytes: 1 << 20}
			f.state.Settings, f.references = manifest.Defaults, map[uint64][]valuefile.Reference{}
			for _, line := range lines[1:] {
				f.apply(line)
			}
			require.Positive(t, f.picks)
		})
	}
}

// A fixture is the tree that the lines of one case have described so far.
type fixture struct {
	t             *testing.T
	folder        layout.Folder
	state         manifest.State
	references    map[uint64][]valuefile.Reference // by table
	readers       map[uint64]*tablefile.Sections   // of the tables that have a range tombstone
	bitsPerKey    float64
	memtableBytes uint64
	picks         int
}

func (f *fixture) number(text string) uint64 {
	n, err := strconv.ParseFloat(text, 64)
	require.NoError(f.t, err)
	return uint64(n)
}

func letterRange(letters string) keys.Range {
	return keys.Range{Start: []byte(letters[:1]), End: []byte(letters[1:])}
}

func (f *fixture) apply(line string) {
	question, want, _ := strings.Cut(line, " -> ")
	switch words := strings.Fields(question); words[0] {
	case "pick":
		f.picks++
		require.Equal(f.t, want, f.pick(words[1:], 1), question)
	case "together":
		f.picks++
		require.Equal(f.t, want, f.pick(words[1:], 8), question)
	case "memtable":
		f.memtableBytes = f.number(words[1])
	case "filters":
		f.bitsPerKey = float64(f.number(words[1]))
	case "values":
		file := manifest.ValueFile{Number: f.number(words[1]), Bounds: letterRange(words[2]), Size: 1e7, Compression: page.Snappy, Shortest: 1e4}
		if len(words) > 4 {
			file.Size = f.number(strings.TrimPrefix(words[4], "size="))
		}
		file.Live = file.Size - f.number(words[3])
		f.state.ValueFiles = append(f.state.ValueFiles, file)
	default:
		level := f.number(strings.TrimPrefix(words[0], "L"))
		for bounds := range strings.SplitSeq(words[1], ",") {
			f.state.Tables[level] = append(f.state.Tables[level], f.table(bounds, words[2:]))
		}
	}
}

func (f *fixture) table(bounds string, settings []string) *manifest.Table {
	t := &manifest.Table{Number: f.state.NewNumber(), Size: 1e6}
	t.Bounds, t.MinSeq, t.MaxSeq, t.Keys, t.Filter.Lines = letterRange(bounds), 5, 5, 10_240, 200
	counts := map[string]*uint64{
		"size": &t.Size, "lines": &t.Filter.Lines, "tombstones": &t.Tombstones,
		"replaced": &t.ReplacedBytes, "covered": &t.CoveredBytes, "hidden": &t.HiddenBytes,
	}
	for _, setting := range settings {
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "expires":
			t.ExpiringKeys, t.ExpiringBytes = t.Keys, t.Size
			t.Deadlines = [8]int64{int64(f.number(value)), 900, 900, 900, 900, 900, 900, 900}
		case "ingested":
			t.MinSeq, t.MaxSeq, t.SeqBase = 8, 8, 7
		case "deletes":
			t.RangeTombstones = 1
			f.writeTombstone(t.Number, letterRange(value))
		case "refers":
			for file := range strings.SplitSeq(value, ",") {
				f.references[t.Number] = append(f.references[t.Number], valuefile.Reference{File: f.number(file), Bytes: 1})
			}
		default:
			require.Contains(f.t, counts, name)
			*counts[name] = f.number(value)
		}
	}
	t.RawBytes = t.Size
	return t
}

// writeTombstone gives a table a real file, since Pick reads range tombstones from there.
func (f *fixture) writeTombstone(number uint64, span keys.Range) {
	path := layout.Table.Name(number)
	w, err := sstable.NewBuilder(engine.Only, f.folder.FS, path, tablefile.WriterOptions{Compression: page.Snappy})
	require.NoError(f.t, err)
	written, err := w.Finish([]rangedel.Tombstone{{Range: span, Seq: 6}}, 0, 0)
	require.NoError(f.t, err)
	file, err := f.folder.FS.Open(path)
	require.NoError(f.t, err)
	if f.readers == nil {
		f.readers = map[uint64]*tablefile.Sections{}
	}
	f.readers[number] = &tablefile.Sections{Reader: page.Reader{File: file, Path: path, Size: written.Size}, Properties: &written.Properties}
}

func (f *fixture) budget(words []string) (b Budget) {
	for _, word := range words {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "busy":
			b.Garbage = true
		case "idle":
			b.Garbage, b.Idle = true, true
		case "keep-cuts":
			b.KeepCuts = true
		case "full":
			b.DiskFull = true
		case "purged":
		case "max":
			b.MaxBytes = f.number(value)
		case "request":
			b.Request = &Request{Span: letterRange(value), Seq: 5, NextNumber: 1000, Settings: &f.state.Settings}
		case "before-the-writes":
			b.Request.Seq = 4
		case "before-the-files":
			b.Request.NextNumber = 0
		case "value-files":
			b.Request.ValueFiles = true
		default:
			f.t.Fatalf("%q is no part of a budget", word)
		}
	}
	return b
}

func (f *fixture) pick(budget []string, atOnce int) string {
	store := tree.New(tree.Config{Folder: f.folder}, &f.state, nil)
	defer store.Close()
	v := store.Current()
	for _, t := range slices.Concat(v.Levels[:]...) {
		t.WrittenReferences = f.references[t.Number]
		if reader := f.readers[t.Number]; reader != nil {
			t.Sections = reader
		}
	}
	picker := &Picker{memtableBytes: f.memtableBytes, bitsPerKey: f.bitsPerKey, limits: usualLimits}
	for _, t := range v.Levels[LastLevel] {
		if slices.Contains(budget, "purged") {
			t.PurgedSeq = t.MaxSeq
		}
	}
	var running []*Compaction
	var described []string
	for range atOnce {
		if job := picker.Pick(v, &snapshot.Readers{Now: 100}, running, f.budget(budget)); job != nil {
			running, described = append(running, job), append(described, describe(job))
		}
	}
	return cmp.Or(strings.Join(described, "; "), "nothing")
}

func describe(job *Compaction) string {
	var inputs []string
	for _, t := range job.Tables() {
		inputs = append(inputs, string(t.Bounds.Start)+string(t.Bounds.End))
	}
	tables := strings.Join(inputs, " ")
	switch {
	case job.Drop:
		return fmt.Sprintf("%s: drop %s", job.Reason, tables)
	case job.Purge:
		return fmt.Sprintf("%s: purge %s", job.Reason, tables)
	case job.Move:
		return fmt.Sprintf("%s: move %s to L%d", job.Reason, tables, job.Level)
	case job.Relocate != nil:
		return fmt.Sprintf("%s: rewrite %s without %v", job.Reason, tables, slices.Sorted(maps.Keys(job.Relocate)))
	case job.Reason == "filter budget":
		return fmt.Sprintf("%s: rewrite %s with %.9g bits", job.Reason, tables, job.BitsPerKey)
	}
	return fmt.Sprintf("%s: merge %s into L%d", job.Reason, tables, job.Level)
}
