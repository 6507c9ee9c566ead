package format

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

var add = flag.Bool("add", false, "add a closed and a killed golden store, as the code now writes them")

// glob returns the sorted paths that match. It fails the test if there are none.
func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func readFile(t *testing.T, dir, name string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return data
}

func readManifest(t *testing.T, dir string) *manifest.State {
	state, err := manifest.Decode(dir, readFile(t, dir, layout.Manifest))
	require.NoError(t, err)
	return state
}

// A compressor may change its output from one version to the next, so this test does
// not compare the compressed tables, or their sizes in the manifest. Other tests check
// that those tables can still be read.
func TestTheCodeWritesTheNewestGoldenStore(t *testing.T) {
	dirs := glob(t, "testdata/store[0-9][0-9][0-9]")
	golden, fresh := dirs[len(dirs)-1], t.TempDir()
	if *add {
		golden = fmt.Sprintf("testdata/store%03d", len(dirs)+1)
		require.NoDirExists(t, golden, "a golden store is never replaced")
		writeStores(t, golden, golden+"-killed", nil)
	}
	writeStores(t, fresh, t.TempDir(), nil)

	old, state := readManifest(t, golden), readManifest(t, fresh)
	require.Len(t, state.Tables[0], 2)
	plain, snappy, zstd := state.Tables[0][0], state.Tables[0][1], state.Tables[manifest.Levels-1][0]
	oldPlain := old.Tables[0][0]
	snappy.Size, zstd.Size = old.Tables[0][1].Size, old.Tables[manifest.Levels-1][0].Size
	require.Len(t, state.Clock, 1)
	state.Clock[0].Seq = old.Clock[0].Seq // the compactor may first read the clock before or after the first write
	assert.Equal(t, readFile(t, golden, layout.Manifest), state.Encode())
	assert.Equal(t, readFile(t, golden, layout.Table.Name(oldPlain.Number)), readFile(t, fresh, layout.Table.Name(plain.Number)))
	log := layout.Log.Name(state.Logs[0].Number)
	assert.Equal(t, readFile(t, golden, log), readFile(t, fresh, log))
}

func TestABatchHasTheseBytes(t *testing.T) {
	var b entry.Batch
	for _, w := range []entry.Write{
		{Kind: entry.Value, Key: []byte("k"), Value: []byte("v")},
		{Kind: entry.Expiring, Key: []byte("k"), Expiry: 300},
		{Kind: entry.Tombstone, Key: []byte("k")},
		{Kind: entry.RangeTombstone, Key: []byte("a"), Value: []byte("b")},
	} {
		require.NoError(t, b.Add(&w))
	}
	assert.Equal(t, "0001016b76"+"010100ac026b"+"0201006b"+"0301016162", hex.EncodeToString(b.Data))
}

func TestKeysHaveTheseHashes(t *testing.T) {
	for key, hash := range map[string]uint64{"a": 0xd24ec4f1a98c6e5b, "abc": 0x44bc2cf5ad770999, strings.Repeat("siftdb", 10): 0xae34777ef937e015} {
		assert.Equal(t, hash, keys.Hash([]byte(key)), key)
	}
}
