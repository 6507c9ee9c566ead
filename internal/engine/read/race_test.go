package read

import (
	"bytes"
	"log/slog"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/memtable"
	"github.com/siftdb/siftdb/vfs"
)

// These tests step through races that are a few instructions wide. No call to
// the file system lies inside them, so the public interface cannot pause there.

var key = []byte("k")

func put(t *testing.T, mem *memtable.Versioned, value string) {
	var b entry.Batch
	require.NoError(t, b.Add(&entry.Write{Key: key, Value: []byte(value)}))
	mem.Apply(b)
}

// newTree returns a tree whose only write sets key to "old".
func newTree(t *testing.T) *tree.Tree {
	mem := memtable.NewAfter(engine.Only, memory.NewAccount(0, 0), 0, 1<<10)
	put(t, mem, "old")
	config := tree.Config{Folder: layout.Folder{FS: vfs.NewMem(), Dir: "."}, Logger: slog.New(slog.DiscardHandler)}
	return tree.New(config, &manifest.State{Logs: []manifest.Log{{Number: 1}}}, []*memtable.Versioned{mem})
}

// overwrite sets key to "new", and publishes a version without the old value, as
// a compaction would.
func overwrite(t *testing.T, tr *tree.Tree) {
	mem := memtable.NewAfter(engine.Only, nil, tr.Snapshots.Committed.Load(), 1<<10)
	put(t, mem, "new")
	tr.Replace(new(manifest.State), []*memtable.Versioned{mem}, nil, 0)
}

// waitForCall returns once some goroutine is inside method.
func waitForCall(method func(*tree.Tree) (*tree.Version, error)) {
	name := runtime.FuncForPC(reflect.ValueOf(method).Pointer()).Name() + "("
	for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(name)); {
		runtime.Gosched()
	}
}

func TestAReadThatPinsALaterVersionUsesALaterSequenceNumber(t *testing.T) {
	for name, read := range map[string]func(*tree.Tree) (string, error){
		"MultiGet": func(tr *tree.Tree) (string, error) {
			values, err := MultiGet(tr, [][]byte{key}, State{})
			if err != nil {
				return "", err
			}
			return string(values[0]), nil
		},
		"Scan": func(tr *tree.Tree) (string, error) {
			s, err := NewScan(tr, keys.Range{}, &State{})
			if err != nil {
				return "", err
			}
			defer s.Close()
			s.Seek(nil, nil, true)
			return string(s.Newest.Value), s.Err
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t)
			tr.Current().Unpin() // so Pin retries until there is another version
			var reader sync.WaitGroup
			reader.Go(func() {
				value, err := read(tr)
				assert.NoError(t, err)
				assert.Equal(t, "new", value)
			})
			waitForCall((*tree.Tree).Pin)
			overwrite(t, tr)
			reader.Wait()
		})
	}
}

// Get never waits for a version, so it is stopped by finding none.
func TestGetTakesNoSequenceNumberBeforeItHasAVersion(t *testing.T) {
	tr := newTree(t)
	var before, after Lookup
	require.NoError(t, Get(tr, key, &before))
	require.EqualValues(t, 1, before.Seq)
	tr.Close()
	require.ErrorIs(t, Get(tr, key, &after), base.ErrClosed)
	require.Zero(t, after.Seq)
}

func TestAMemtableIsReleasedOnlyAfterTheLookupsThatMayReadIt(t *testing.T) {
	for name, drop := range map[string]func(*testing.T, *tree.Tree){
		"flush": func(t *testing.T, tr *tree.Tree) {
			tr.Rotate(memtable.NewAfter(engine.Only, nil, 1, 1<<10), 0)
			assert.NoError(t, tr.Apply(tree.Edit{Flushed: true}))
		},
		"close":    func(_ *testing.T, tr *tree.Tree) { tr.Close() },
		"follower": overwrite,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := newTree(t)
				reader := tr.Lookups.Enter(0)
				mem := tr.Current().Active()
				go drop(t, tr)
				synctest.Wait()
				var found entry.Version
				mem.GetAt(key, entry.MaxSeq, &found)
				assert.Equal(t, "old", string(found.Value))
				reader.Leave()
				synctest.Wait()
				assert.False(t, mem.MayContain(keys.Hash(key)), "its filter is emptied")
			})
		})
	}
}
