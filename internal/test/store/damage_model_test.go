package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

const decayingKeys = 400

// checkDespiteDamage requires each read to agree with want or to report damage. It returns how many lookups did the latter.
func checkDespiteDamage(t *testing.T, random *rand.Rand, r siftdb.Reader, want map[string]string) (failed int) {
	for i := range decayingKeys {
		got, err := r.Get(key(i))
		if errors.Is(err, siftdb.ErrCorrupt) {
			failed++
			continue
		}
		value, present := want[string(key(i))]
		require.True(t, present && err == nil && value == string(got) || !present && errors.Is(err, siftdb.ErrNotFound), "key %d: %v", i, err)
	}
	sorted := slices.Sorted(maps.Keys(want))
	for range 20 {
		from := random.IntN(decayingKeys)
		bounds, scan := siftdb.Range{Start: key(from), End: key(from + 1 + random.IntN(60))}, r.Scan
		rest := slices.DeleteFunc(slices.Clone(sorted), func(key string) bool { return !within(key, bounds) })
		if random.IntN(2) == 0 {
			scan = r.ScanBackward
			slices.Reverse(rest)
		}
		err := scan(bounds, func(key, value []byte) error {
			require.True(t, len(rest) > 0 && rest[0] == string(key) && want[rest[0]] == string(value), "a scan gives %s", key)
			rest = rest[1:]
			return nil
		})
		if !errors.Is(err, siftdb.ErrCorrupt) {
			require.NoError(t, err)
			require.Empty(t, rest)
		}
	}
	return failed
}

// decay flips a bit anywhere in one table or value file.
func decay(t *testing.T, random *rand.Rand, fs vfs.FS) {
	files := filesOf(t, fs, dir)
	maps.DeleteFunc(files, func(path string, _ []byte) bool {
		return !strings.HasSuffix(path, ".table") && !strings.HasSuffix(path, ".values")
	})
	path := slices.Sorted(maps.Keys(files))[random.IntN(len(files))]
	files[path][random.IntN(len(files[path]))] ^= 1 << random.IntN(8)
	harness.ReplaceFile(t, fs, path, files[path])
}

func TestAStoreWhoseFilesKeepDecayingTakesEveryWriteAndGivesNoWrongAnswer(t *testing.T) {
	failed := 0
	for seed := range *modelSeeds / 2 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random, want := rand.New(rand.NewPCG(uint64(seed), 0)), map[string]string{}
				opts := siftdb.Options{FS: vfs.NewMem(), MemtableSize: 8 << 10, LargeValueSize: 190, Filter: &siftdb.FilterOptions{Disabled: seed%3 == 2}}
				db := open(t, opts)
				write := func(count int) {
					for range count {
						switch i, n := random.IntN(decayingKeys), random.IntN(100); {
						case n < 80:
							want[string(key(i))] = string(value(random.Int(), random.IntN(200)))
							put(t, db, string(key(i)), want[string(key(i))])
						case n < 99:
							require.NoError(t, db.Delete(key(i)))
							delete(want, string(key(i)))
						default:
							r := siftdb.Range{Start: key(i), End: key(i + random.IntN(40))}
							require.NoError(t, db.DeleteRange(r))
							maps.DeleteFunc(want, func(key, _ string) bool { return within(key, r) })
						}
					}
				}
				write(1000)
				for range 12 {
					require.NoError(t, db.Close())
					decay(t, random, opts.FS)
					db = open(t, opts)
					snapshot, earlier := db.Snapshot(), maps.Clone(want)
					write(random.IntN(400))
					if random.IntN(3) == 0 {
						require.NoError(t, db.Compact(t.Context(), siftdb.Range{Start: key(random.IntN(decayingKeys))}))
					}
					failing := checkDespiteDamage(t, random, db, want)
					if failed += failing; failing > 0 {
						require.ErrorIs(t, db.Err(), siftdb.ErrCorrupt)
					}
					checkDespiteDamage(t, random, snapshot, earlier)
					require.NoError(t, snapshot.Close())
				}
				require.NoError(t, errors.Join(db.DeleteAll(), db.Err(), db.Compact(t.Context(), siftdb.Range{}), db.Verify(t.Context())))
			})
		})
	}
	require.Positive(t, failed)
}
