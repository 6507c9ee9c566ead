package crash

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

func verify(t *testing.T, files folder) error {
	return open(t, siftdb.Options{FS: files.onDisk(t), ReadOnly: true}).Verify(t.Context())
}

func TestVerifyFindsDamageThatHasValidChecksums(t *testing.T) {
	files, name, _ := oneTable(t)
	parts := slices.DeleteFunc(files.checksummedParts(), func(p checksummedPart) bool { return p.file != name })
	firstBlock, index, filter := parts[0], parts[len(parts)-5], parts[len(parts)-4] // the counts, the directory and the footer follow
	replace := func(from, to string) func([]byte) {
		return func(part []byte) { copy(part, bytes.Replace(part, []byte(from), []byte(to), 1)) }
	}
	for message, forged := range map[string]folder{
		"keys are out of order":      files.forge(firstBlock, replace("01234567", "01243567")),
		"outside the table's bounds": files.forge(firstBlock, replace("a/0", "A/0")),
		"the index misplaces":        files.forge(index, replace("a/08", "a/07")),
		"the filter lacks":           files.forge(filter, func(part []byte) { clear(part[:8]) }),
	} {
		err := verify(t, forged)
		require.NoError(t, corruption{file: name}.checkReported(err), message)
		require.ErrorContains(t, err, message)
	}
}

func TestVerifyFindsANewerVersionBelowAnOlderOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, smallOptions(disk))
		require.NoError(t, errors.Join(db.Put(keys[0], []byte("old")), db.Flush(), db.Put(keys[0], []byte("new")), db.Flush(), db.Close()))
		files := readFolder(t, disk, storeDir)
		require.NoError(t, verify(t, files))

		saved, err := manifest.Decode("MANIFEST", []byte(files["MANIFEST"]))
		require.NoError(t, err)
		tables := slices.Concat(saved.Tables[:]...)
		require.Len(t, tables, 2)
		saved.Tables = [manifest.Levels][]*manifest.Table{0: tables[1:], 6: tables[:1]}
		err = verify(t, files.with("MANIFEST", string(saved.Encode())))
		require.ErrorIs(t, err, siftdb.ErrCorrupt)
		require.ErrorContains(t, err, "beneath an older version")
	})
}

func TestVerifyListsAllDamageEvenInCachedBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, name, want := oneTable(t)
		disk := files.onDisk(t)
		require.NoError(t, withStore(storeDir, siftdb.Options{FS: disk}, func(db *siftdb.DB) error {
			require.NoError(t, db.Put([]byte("z"), []byte("only in the log")))
			require.NoError(t, db.Delete([]byte("z")))
			_, err := expect(db, want)
			require.NoError(t, err)
			require.NoError(t, db.Verify(t.Context()))

			synctest.Wait()
			damaged := 0
			for file, data := range readFolder(t, disk, storeDir) {
				offsets := []int{len(data) - 1}
				if file == name {
					offsets = []int{100, 20_000, len(data) - 150}
				}
				if file != "LOCK" && file != "MARK" { // one bad slot of the mark is what a write in progress looks like
					f, err := disk.OpenWrite(storeDir + "/" + file)
					require.NoError(t, err)
					_, err = f.WriteAt([]byte(flip(data, offsets...)), 0)
					require.NoError(t, err)
					damaged += len(offsets)
				}
			}
			var list interface{ Unwrap() []error }
			require.ErrorAs(t, db.Verify(t.Context()), &list)
			require.Len(t, list.Unwrap(), damaged)
			return nil
		}))
	})
}

func TestVerifyFindsNothingWrongWithABusyStore(t *testing.T) {
	const commits = 300
	forSeeds(t, 3, func(t *testing.T, seed uint64) {
		db, _ := openBusy(t, seed)
		var l load
		l.start(t, db, commits, commits)
		defer l.Wait()
		for loadAll(&l.returned)[0] < commits && !t.Failed() {
			require.NoError(t, db.Verify(t.Context()))
		}
	})
}
