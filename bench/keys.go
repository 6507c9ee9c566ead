package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/siftdb/siftdb"
)

// A keySet is an experiment's input. Each list is in random order.
type keySet struct {
	loaded          [][]byte
	present, absent [][]byte // what to look up, or where to scan
	// warmUp holds the keys that are looked up to fill the cache. They are the
	// same for every filter, and are chosen independently of the measured keys.
	warmUp [][]byte
	inBoth int
}

func seeded(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(1, stream)) }

func shuffled(keys [][]byte, stream uint64) [][]byte {
	seeded(stream).Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return keys
}

// pick returns up to n of keys, in random order.
func pick(keys [][]byte, n int, stream uint64) [][]byte {
	return slices.Clone(shuffled(slices.Clone(keys), stream)[:min(n, len(keys))])
}

func sortedSet(keys [][]byte) [][]byte {
	return slices.CompactFunc(slices.SortedFunc(slices.Values(keys), bytes.Compare), bytes.Equal)
}

func newKeySet(config Config) (keySet, error) {
	sorted := sortedSet(config.Keys)
	if config.Keys == nil {
		sorted = make([][]byte, cmp.Or(config.Generate, defaultKeys))
		for i := range sorted {
			sorted[i] = fmt.Appendf(make([]byte, 0, 16), "key-%012d", i)
		}
	}
	if len(sorted) == 0 {
		return keySet{}, errors.New("there are no keys to load")
	}
	lookups := cmp.Or(config.Lookups, defaultLookups)
	keys := keySet{present: pick(sorted, lookups, 1)}

	candidates := sortedSet(config.Absent)
	if config.Absent == nil {
		candidates = between(pick(sorted[:max(len(sorted)-1, 1)], lookups, 2), lookups)
	}
	absent := slices.DeleteFunc(candidates, func(key []byte) bool {
		_, found := slices.BinarySearchFunc(sorted, key, bytes.Compare)
		return found
	})
	if config.Absent != nil {
		keys.inBoth = len(candidates) - len(absent)
	}
	if len(absent) == 0 {
		return keySet{}, errors.New("there are no absent keys to look up: each is among the keys to load")
	}
	keys.absent = pick(absent, lookups, 3)
	return keys.withLoaded(shuffled(sorted, 4)), nil
}

// withLoaded returns a copy of the set that loads the given keys.
func (k keySet) withLoaded(loaded [][]byte) keySet {
	const enoughToFillTheCache = 3 * cacheSize / 4096
	k.loaded, k.warmUp = loaded, pick(loaded, enoughToFillTheCache, 7)
	return k
}

// between returns up to n different keys, each of which sorts just after one of
// keys. They lie inside the tables' key ranges, so a range check alone cannot
// reject them.
func between(keys [][]byte, n int) [][]byte {
	const maxRepeatBytes = 16 << 20 // a few long keys must not become gigabytes
	var made [][]byte
	for i, size := 0, 0; i < n && (i < len(keys) || size < maxRepeatBytes); i++ {
		key := fmt.Appendf(slices.Clip(keys[i%len(keys)]), "\x00%d", i/len(keys))
		size += len(key)
		if len(key) <= siftdb.MaxKeySize {
			made = append(made, key)
		}
	}
	return made
}

// sample returns a set that loads at most n keys, and that looks up only absent
// keys.
func (k keySet) sample(n int) keySet {
	return keySet{absent: k.absent}.withLoaded(k.loaded[:min(n, len(k.loaded))])
}

// mix returns keys to look up, of which about the given share are absent, and
// how many are present. Absent keys are not repeated, as a repeated false
// positive would distort the rate.
func (k keySet) mix(absentShare float64) (keys [][]byte, present int) {
	absent := int(absentShare * float64(len(k.absent)))
	keys = slices.Clone(k.absent[:absent])
	for i := range len(k.absent) - absent {
		keys = append(keys, k.present[i%len(k.present)])
	}
	return shuffled(keys, 5), len(keys) - absent
}

const ordersPerUser = 4

// orderPrefix is the rule under which each user's orders share a prefix.
var orderPrefix = siftdb.PrefixThrough('/', 1)

// scannedKeys returns how many keys to generate for scans, in an experiment of keyCount.
func scannedKeys(keyCount int) int { return min(max(keyCount, 1000), defaultKeys/2) }

// orderKeys returns keys such as "user-00000042/order-3". Only users with even numbers have orders.
func orderKeys(keyCount, lookups int) keySet {
	users := scannedKeys(keyCount) / ordersPerUser
	var keys keySet
	for user := range users {
		prefix := fmt.Appendf(nil, "user-%08d/", 2*user)
		keys.present = append(keys.present, prefix)
		keys.absent = append(keys.absent, fmt.Appendf(nil, "user-%08d/", 2*user+1))
		for order := range ordersPerUser {
			keys.loaded = append(keys.loaded, fmt.Appendf(nil, "%sorder-%d", prefix, order))
		}
	}
	return keySet{present: shuffled(keys.present, 2), absent: pick(keys.absent, lookups, 3)}.withLoaded(shuffled(keys.loaded, 1))
}

// windowDigits makes a window of time one second.
const windowDigits = 3

// eventKeys returns keys such as "tenant-3/series-07/1800000123456", for 100 series with
// times in milliseconds, and windows of those series. About one second in a hundred has an event.
func eventKeys(keyCount, lookups int) keySet {
	const series, firstSecond, secondsPerEvent = 100, 1_800_000_000, 100
	var keys keySet
	random, count, taken := seeded(8), scannedKeys(keyCount), map[string]bool{}
	for len(keys.absent) < min(lookups, count/4) {
		n := random.IntN(series)
		second := fmt.Sprintf("tenant-%d/series-%02d/%d", n%10, n/10, firstSecond+random.IntN(count/series*secondsPerEvent))
		start := fmt.Appendf(nil, "%s%0*d", second, windowDigits, 0)
		switch {
		case taken[second]:
		case len(keys.loaded) < count:
			keys.loaded = append(keys.loaded, fmt.Appendf(nil, "%s%0*d", second, windowDigits, random.IntN(1000)))
			keys.present = append(keys.present, start)
		default:
			keys.absent = append(keys.absent, start)
		}
		taken[second] = true
	}
	keys.present = shuffled(keys.present, 2)
	return keys.withLoaded(keys.loaded)
}
