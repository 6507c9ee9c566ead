package rangefilter

import (
	"encoding/binary"
	"math/bits"
)

// The trie is written with each node after its children, and read backwards. As it is read, a node is
//
//	0                                        for a leaf, or
//	1 | length | label | jump | right | left for a branch
//
// The length is that of the path from the parent's branch to this one, plus 1, in Elias's gamma code.
// The label is the start of that path. The jump is the number of leaves and of bits in the right child.
const (
	// A branch with up to fewKeys leaves has no jump, so a search reads through its right child.
	fewKeys = 16
	// A subtree takes less than 1<<sizeShift bits for each leaf.
	sizeShift = 7
	// maxKeys keeps a jump within one window, and the trie's size within 32 bits.
	maxKeys = 1<<25 - 1
)

// A subtree is a node, and what a search knows on reaching it.
type subtree struct {
	end         uint64 // of its bits in the filter
	first, keys uint64 // its leaves
	depth       uint64 // how many bits of a code lead to it
}

// window returns the bits before end, the last of them highest. Outside the filter they are zeros, which read as leaves.
func (f *Filter) window(end uint64) uint64 {
	from := (end+7)/8 - 8
	if from > uint64(len(f.data))-8 {
		return 0
	}
	return binary.LittleEndian.Uint64(f.data[from:]) << (-end % 8)
}

// path decodes the branch that window starts with. It returns the length of its path, and the bits that the length takes.
func path(window uint64) (length, size uint64) {
	size = 2*uint64(bits.LeadingZeros64(window<<1|1)) + 2
	return top(window<<1, size-1) - 1, size
}

// search reports whether t may hold a code from low through high. Those agree on their first shared bits.
func (f *Filter) search(t subtree, low, high *code, shared uint64) bool {
	for {
		window := f.window(t.end)
		if window>>63 == 0 {
			count := uint64(f.LeafBits)
			leaf := top(f.window(uint64(f.TrieEnd)+(t.first+1)*count), count)
			return top(low.window(t.depth), count) <= leaf && leaf <= top(high.window(t.depth), count)
		}
		length, size := path(window)
		count, branch := min(length, uint64(f.LabelBits)), t.depth+length
		label, least := top(window<<(size%64), count), top(low.window(t.depth), count)
		t.end -= size + count
		if branch < shared {
			if label != least {
				return false
			}
			t = f.child(t, branch, low.window(branch)>>63)
			continue
		}

		greatest := top(high.window(t.depth), count)
		switch {
		case label < least || label > greatest:
			return false
		case count < length && shared < branch:
			return true
		}
		if label > least {
			low = lowest
		}
		if label < greatest {
			high = highest
		}
		switch from, to := low.window(branch)>>63, high.window(branch)>>63; {
		case from >= to:
			t = f.child(t, branch, from)
		case low == lowest || high == highest: // one child lies wholly in the range
			return true
		default:
			return f.search(f.child(t, branch, 0), low, highest, 0) || f.search(f.child(t, branch, 1), lowest, high, 0)
		}
	}
}

// child returns the left child of t for side 0, and the right for 1. The end of t must be past its label.
func (f *Filter) child(t subtree, branch, side uint64) subtree {
	var keys, size uint64 // of the right child
	if t.keys > fewKeys {
		window, count := f.window(t.end), uint64(bits.Len64(t.keys))
		keys, size = top(window, count), top(window<<(count%64), count+sizeShift)
		t.end -= 2*count + sizeShift
	} else {
		keys, size = f.measure(t.end)
	}
	// A search goes either way equally often, so this is faster than a condition.
	left := side - 1
	return subtree{end: t.end - size&left, first: t.first + (t.keys-keys)&^left, keys: (t.keys-keys)&left | keys&^left, depth: branch + 1}
}

// measure returns the leaves and the bits of a subtree without jumps.
func (f *Filter) measure(end uint64) (keys, size uint64) {
	unread := uint64(1) // subtrees
	for keys = 1; ; keys++ {
		window := f.window(end - size)
		leaves := uint64(bits.LeadingZeros64(window))
		if leaves >= unread || keys > fewKeys {
			return keys, size + unread
		}
		length, lengthBits := path(window << (leaves % 64))
		size += leaves + lengthBits + min(length, uint64(f.LabelBits))
		unread += 1 - leaves
	}
}
