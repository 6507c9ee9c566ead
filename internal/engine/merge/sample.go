package merge

import "github.com/siftdb/siftdb/internal/engine/snapshot"

// maxSample is how many items a byteSample holds at most.
const maxSample = 128

// A byteSample takes one item for every so many bytes of a stream of items, so a
// large item may be taken several times. When it is full, it drops every other item
// and doubles that interval. The zero byteSample is empty.
type byteSample[T sampledWrite | snapshot.SeqRange] struct {
	items    []T
	bytes    uint64 // of the whole stream
	interval uint64
	pending  uint64 // bytes since the last item was taken
}

// add counts an item of size bytes.
func (s *byteSample[T]) add(size uint64, item T) {
	s.bytes, s.interval = s.bytes+size, max(s.interval, 1)
	for s.pending += size; s.pending >= s.interval; {
		s.items, s.pending = append(s.items, item), s.pending-s.interval
		if len(s.items) == maxSample {
			for i := range maxSample / 2 {
				s.items[i] = s.items[2*i+1]
			}
			s.items, s.interval = s.items[:maxSample/2], 2*s.interval
		}
	}
}

// A countSample takes each of the first few items of a stream, and ever fewer of
// the rest. Of a million items it takes about two hundred.
type countSample struct{ seen, next uint64 }

// weight returns how many items the next one stands for, or 0 if it is not taken.
func (s *countSample) weight() uint64 {
	const few = 16
	s.seen++
	if s.seen <= s.next {
		return 0
	}
	stride := 1 + s.next/few
	s.next += stride
	return stride
}
