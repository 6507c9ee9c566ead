package memtable

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
)

// maxSortItems bounds the scratch space of a sort, which is 32 bytes for each item.
// It is the number of writes in a table of the default size.
const maxSortItems = 1 << 18

// fewItems is the size under which comparing is quicker than a radix sort.
const fewItems = 64

// pooledSortItems is the size up to which a sort is so quick that it must not ask the system for its scratch space.
const pooledSortItems = 1 << 11

// A sortItem is a key being sorted, and the eight bytes of it that are being compared.
type sortItem struct {
	abbreviation uint64
	ref          writeIndex
}

var itemPool = sync.Pool{New: func() any { return new([2 * pooledSortItems]sortItem) }}

// sortByKey orders writes, which must have distinct keys and be in the order in which they came.
func (x *index) sortByKey(writes []writeIndex) {
	if len(writes) < fewItems { // as when scans and writes alternate
		slices.SortFunc(writes, func(a, b writeIndex) int { return bytes.Compare(x.key(a), x.key(b)) })
		return
	}
	if len(writes) > maxSortItems {
		for _, part := range x.partition(writes) {
			x.sortByKey(part)
		}
		return
	}
	var scratch []sortItem
	if len(writes) <= pooledSortItems {
		pooled := itemPool.Get().(*[2 * pooledSortItems]sortItem)
		defer itemPool.Put(pooled)
		scratch = pooled[:]
	} else {
		work := x.region.Account().NewRegion(memory.Work)
		defer work.Free()
		scratch = memory.Make[sortItem](work, 2*len(writes))
	}
	items := scratch[:len(writes)]
	for i, r := range writes {
		items[i].ref = r
	}
	x.sortItems(items, scratch[len(items):2*len(items)])
	for i, it := range items {
		writes[i] = it.ref
	}
}

// partition splits writes at random keys, and returns the parts in key order. Within
// a part the writes keep their order, so that memory is read from front to back.
func (x *index) partition(writes []writeIndex) (parts [64][]writeIndex) {
	var pivots [len(parts) - 1][]byte
	for i := range pivots {
		pivots[i] = x.key(writes[rand.IntN(len(writes))])
	}
	slices.SortFunc(pivots[:], bytes.Compare)
	var sizes [len(parts)]int
	first := writes[0]
	partOf := make([]uint8, writes[len(writes)-1]-first+1) // counted from 1; 0 is not among writes
	for _, r := range writes {
		part, _ := slices.BinarySearchFunc(pivots[:], x.key(r), bytes.Compare)
		partOf[r-first] = uint8(part + 1)
		sizes[part]++
	}
	for part, size := range sizes {
		parts[part], writes = writes[:0], writes[size:]
	}
	for i, part := range partOf {
		if part > 0 {
			parts[part-1] = append(parts[part-1], first+writeIndex(i))
		}
	}
	return parts
}

// sortItems orders items by the eight bytes that follow their common prefix, and
// then each group of ties in the same way. It reads each key about twice,
// whereas a comparison sort would miss the CPU's cache at each comparison.
func (x *index) sortItems(items, spare []sortItem) {
	if len(items) < 2 {
		return
	}
	prefix := x.key(items[0].ref)
	for i := 1; i < len(items) && len(prefix) > 0; i++ {
		prefix = prefix[:keys.SharedPrefixLen(prefix, x.key(items[i].ref))]
	}
	var differing uint64
	for i := range items {
		items[i].abbreviation = keys.Abbreviate(x.key(items[i].ref)[len(prefix):])
		differing |= items[i].abbreviation ^ items[0].abbreviation
	}
	if len(items) < fewItems || differing == 0 {
		slices.SortFunc(items, x.compare)
		return
	}
	radixSort(items, spare, differing)
	for len(items) > 0 {
		ties := 1
		for ties < len(items) && items[ties].abbreviation == items[0].abbreviation {
			ties++
		}
		x.sortItems(items[:ties], spare[:ties])
		items = items[ties:]
	}
}

func (x *index) compare(first, second sortItem) int {
	switch {
	case first.abbreviation < second.abbreviation:
		return -1
	case first.abbreviation > second.abbreviation:
		return 1
	}
	return bytes.Compare(x.key(first.ref), x.key(second.ref))
}

// radixSort orders items by abbreviation, a byte at a time. It skips the bytes
// that all items share, which are those where differing has no bit set.
func radixSort(items, spare []sortItem, differing uint64) {
	from, to := items, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for i := range from {
			next[byte(from[i].abbreviation>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, it := range from {
			digit := byte(it.abbreviation >> shift)
			to[next[digit]] = it
			next[digit]++
		}
		from, to = to, from
	}
	copy(items, from)
}
