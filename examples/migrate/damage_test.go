package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// damages are the ways to damage a file's bytes. A result of nil removes the file.
var damages = map[string]func([]byte) []byte{
	"flipped at the start":  func(data []byte) []byte { return flip(data, 0) },
	"flipped in the header": func(data []byte) []byte { return flip(data, 20) },
	"flipped in the middle": func(data []byte) []byte { return flip(data, len(data)/2) },
	"flipped near the end":  func(data []byte) []byte { return flip(data, len(data)-20) },
	"flipped at the end":    func(data []byte) []byte { return flip(data, len(data)-1) },
	"cut by a byte":         func(data []byte) []byte { return data[:len(data)-1] },
	"cut in half":           func(data []byte) []byte { return data[:len(data)/2] },
	"emptied":               func([]byte) []byte { return []byte{} },
	"removed":               func([]byte) []byte { return nil },
}

func flip(data []byte, at int) []byte {
	data[min(max(at, 0), len(data)-1)] ^= 0x10
	return data
}

// requireWholeOrRefused damages a file in a copy of the store, and migrates that. Some bytes do not matter, so it may succeed.
func requireWholeOrRefused(t *testing.T, kind, original, name string, damage func([]byte) []byte) {
	from, to := paths(t)
	require.NoError(t, os.CopyFS(filepath.Dir(from), os.DirFS(filepath.Dir(original))))
	path := filepath.Join(from, name)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	if data = damage(data); data != nil {
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
	before := files(t, filepath.Dir(from))

	status, output := migrate(t, kind, from, to)
	if status == 0 {
		require.True(t, assert.ObjectsAreEqual(describe(sample(kind)...), contents(t, to)), "the copy is not whole: %s", output)
		require.NoError(t, os.RemoveAll(to))
	} else {
		require.Equal(t, 2, status, output)
		require.Regexp(t, `\A((copied|verified) .*\n)*migrate: .+\n\z`, output)
	}
	require.Equal(t, before, files(t, filepath.Dir(from)), "the source must stay as it is, with nothing beside it")
}

func TestDamageToAnyKindOfFileIsHarmlessOrOneLineOfError(t *testing.T) {
	for kind, patterns := range map[string][]string{
		"badger":    {"*.sst", "*.vlog", "MANIFEST", "KEYREGISTRY", "DISCARD"},
		"pebble":    {"*.sst", "*.log", "MANIFEST-*", "OPTIONS-*", "marker.manifest.*", "marker.format-version.*"},
		"goleveldb": {"*.ldb", "*.log", "MANIFEST-*", "CURRENT"},
	} {
		original, _ := paths(t)
		require.NoError(t, writers[kind](t, original, sample(kind)).Close())
		for _, pattern := range patterns {
			matches, err := filepath.Glob(filepath.Join(original, pattern))
			require.NoError(t, err)
			require.NotEmpty(t, matches, pattern)
			path := matches[len(matches)-1]
			info, err := os.Stat(path)
			require.NoError(t, err)
			for how, damage := range damages {
				looksWhole := kind == "goleveldb" && pattern == "*.log" && how == "emptied" // as each opening leaves it
				if (info.Size() > 0 || how == "removed") && !looksWhole {
					t.Run(kind+"/"+pattern+"/"+how, func(t *testing.T) { requireWholeOrRefused(t, kind, original, filepath.Base(path), damage) })
				}
			}
		}
	}
}

// Bbolt has no checksum of keys and values, so only damage to its structure can be found.
func TestDamageToBboltsStructureIsHarmlessOrOneLineOfError(t *testing.T) {
	original, _ := paths(t)
	require.NoError(t, writeBbolt(t, original, sample("bbolt")).Close())
	for _, how := range []string{"cut by a byte", "cut in half", "emptied", "removed"} {
		t.Run(how, func(t *testing.T) { requireWholeOrRefused(t, "bbolt", original, "", damages[how]) })
	}
	const id, flags, count, overflow, metaRoot, metaTxID = 0, 8, 10, 12, 32, 64
	for page, offsets := range map[int][]int{0: {metaRoot, metaTxID}, 1: {metaRoot, metaTxID}, 4: {id, flags, count, overflow, 16 + 7}} {
		for _, offset := range offsets {
			t.Run(fmt.Sprint(page, "/", offset), func(t *testing.T) {
				requireWholeOrRefused(t, "bbolt", original, "", func(data []byte) []byte { return flip(data, page*os.Getpagesize()+offset) })
			})
		}
	}
}

func TestAStoreIsCopiedAfterItWasReopenedOrWrittenWithoutALog(t *testing.T) {
	for kind, write := range writers {
		from, to := paths(t)
		require.NoError(t, write(t, from, sample(kind)).Close())
		require.NoError(t, write(t, from, nil).Close())
		status, output := migrate(t, kind, from, to)
		require.Zero(t, status, output)
		assert.Contains(t, output, "2,000 keys")
	}
	from, to := paths(t)
	db, err := pebble.Open(from, &pebble.Options{DisableWAL: true, Logger: quietLog{pebble.DefaultLogger}})
	require.NoError(t, err)
	require.NoError(t, errors.Join(db.Set([]byte("k"), nil, pebble.NoSync), db.Flush(), db.Close()))
	status, output := migrate(t, "pebble", from, to)
	require.Zero(t, status, output)
	assert.Equal(t, describe(record{key: []byte("k")}), contents(t, to))
}
