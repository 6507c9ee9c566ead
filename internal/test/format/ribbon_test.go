package format

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// ribbonStore is the golden store that has a table of the newest version with Ribbon filters, and a value file. The store v2-closed has the same data.
const ribbonStore = "v3-ribbon"

func ribbonContents() contents {
	c := contents{pairs: map[string]pair{}}
	for i := range 400 {
		c.keys = append(c.keys, string(fruit(i)))
		if i < 300 {
			c.pairs[c.keys[i]] = pair{value: text("r")}
		}
	}
	c.pairs[c.keys[7]], c.pairs[c.keys[8]] = pair{value: text("large")}, pair{text("expires"), future.UnixMilli()}
	c.prefixes = c.keys
	return c
}

func writeRibbonStore(t *testing.T, dir string) {
	synctest.Test(t, func(t *testing.T) {
		filter := &siftdb.FilterOptions{Kind: siftdb.Ribbon, Prefix: siftdb.FixedPrefix(len(fruit(0)))}
		db, err := siftdb.Open(dir, &siftdb.Options{Compression: siftdb.NoCompression, LargeValueSize: 20, Filter: filter})
		require.NoError(t, err)
		var b siftdb.Batch
		putFruit(&b, 1, "r")
		require.NoError(t, errors.Join(b.Put(fruit(7), []byte(text("large"))), b.PutUntil(fruit(8), []byte(text("expires")), future)))
		require.NoError(t, errors.Join(db.Write(&b), db.Flush(), db.Close()))
	})
}

func TestTheCodeWritesTheGoldenRibbonTableAndItsValueFile(t *testing.T) {
	golden, fresh := filepath.Join("testdata", ribbonStore), t.TempDir()
	if _, err := os.Stat(golden); err != nil && *add {
		writeRibbonStore(t, golden)
	}
	writeRibbonStore(t, fresh)
	want, got := readManifest(t, golden), readManifest(t, fresh)
	require.Equal(t, want.Tables, got.Tables)
	require.Len(t, got.ValueFiles, 1)
	for name := range want.ImmutableFiles() {
		require.Equal(t, readFile(t, golden, name), readFile(t, fresh, name), name)
	}
	table := want.Tables[0][0]
	require.True(t, table.Filter.IsRibbon() && table.PrefixFilter.IsRibbon() && table.ValueBytes > 0)
}
