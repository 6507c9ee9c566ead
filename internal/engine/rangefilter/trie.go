package rangefilter

import (
	"encoding/binary"
	"math/bits"
)

// The trie is a string of bits, the first of them highest. A node is one of
//
//	1 | length | label | size of left | left | right
//	0 | length | label | count | start of each slot but the first | value...
//
// The length is that of the path from the parent's branch to the first bit in which the node's codes differ,
// and the label is the start of that path. The length plus 1, and the count, are in Elias's gamma code. The size
// takes as many bits as the size of the node from there on would.
//
// A list holds the bits of each code that follow the path. The first of them choose its slot, and the others are its value.
// A slot's start is the number of codes in lesser slots. layoutOf gives the sizes.

// slotKeyBits is the logarithm of the most keys that a list has for each slot.
const slotKeyBits = 4

// A listLayout gives the number of bits in each part of a list.
type listLayout struct{ slot, start, value uint64 }

func layoutOf(count, extraBits uint64) listLayout {
	apart := uint64(bits.Len64(count - 1))
	slot := apart - min(apart, slotKeyBits)
	return listLayout{slot: slot, start: apart + 1, value: apart - slot + extraBits}
}

// startsBits returns the size of the slots' starts.
func (l listLayout) startsBits() uint64 { return (1<<(l.slot%64) - 1) * l.start }

// A subtree is the bits of a node from at up to end, and how many bits of a code lead to it.
type subtree struct{ at, end, depth uint64 }

// window returns at least 57 bits from at on. Outside the filter they are zeros, which end a search.
func (f *Filter) window(at uint64) uint64 {
	if at/8 > uint64(len(f.data)-8) {
		return 0
	}
	return binary.BigEndian.Uint64(f.data[at/8:]) << (at % 8)
}

// gamma returns the number that window starts with, and its size.
func gamma(window uint64) (number, size uint64) {
	size = 2*uint64(bits.LeadingZeros64(window|1)) + 1
	return top(window, size), size
}

// search reports whether t may hold a code from low through high. Those agree on their first shared bits.
func (f *Filter) search(t subtree, low, high *code, shared uint64) bool {
	for {
		window := f.window(t.at)
		length, size := gamma(window << 1)
		length--
		count := min(length, uint64(f.LabelBits))
		if count > 0 {
			label, least, greatest := top(window<<((1+size)%64), count), low.bits(t.depth, count), high.bits(t.depth, count)
			if label < least || label > greatest {
				return false
			}
			if label > least {
				low = lowest
			}
			if label < greatest {
				high = highest
			}
		}
		t.at += 1 + size + count
		t.depth += length
		switch {
		case count < length && shared < t.depth: // the bounds differ on the way, and the trie lacks those bits
			return true
		case window>>63 == 0:
			return f.searchList(t, low, high)
		}
		switch from, to := low.bits(t.depth, 1), high.bits(t.depth, 1); {
		case from >= to:
			t = f.child(t, from)
		case low == lowest || high == highest: // one child lies wholly in the range
			return true
		default:
			return f.search(f.child(t, 0), low, highest, 0) || f.search(f.child(t, 1), lowest, high, 0)
		}
	}
}

// child returns the left child of t for side 0, and the right for 1. T starts after its label.
func (f *Filter) child(t subtree, side uint64) subtree {
	count := uint64(bits.Len32(uint32(t.end - t.at)))
	left := t.at + count
	right := left + top(f.window(t.at), count)
	// A search goes either way equally often, so this is faster than a condition.
	return subtree{at: left + side*(right-left), end: right + side*(t.end-right), depth: t.depth + 1}
}

// searchList is search for a list that starts after its label.
func (f *Filter) searchList(t subtree, low, high *code) bool {
	count, size := gamma(f.window(t.at))
	l := layoutOf(count, uint64(f.ExtraBits))
	starts := t.at + size
	values := starts + l.startsBits()
	start := func(slot uint64) uint64 {
		switch slot {
		case 0:
			return 0
		case 1 << (l.slot % 64):
			return count
		}
		return top(f.window(starts+(slot-1)*l.start), l.start)
	}
	value := func(i uint64) uint64 { return top(f.window(values+i*l.value), l.value) }

	slot, least := low.bits(t.depth, l.slot), low.bits(t.depth+l.slot, l.value)
	first := start(slot)
	for left := start(slot+1) - first; left > 0; left /= 2 {
		isLess := (value(first+left/2) - least) >> 63
		first += isLess * (left - left/2)
	}
	slot = high.bits(t.depth, l.slot)
	return first < start(slot) || first < start(slot+1) && value(first) <= high.bits(t.depth+l.slot, l.value)
}
