package rangefilter

import (
	"encoding/binary"
	"math/bits"
)

// A trieWriter writes a filter's bytes, given its leaves in order. See trie.go for the nodes.
type trieWriter struct {
	data    []byte
	length  uint64 // in bits
	pending uint64 // the bits of the last, incomplete byte

	labelBits uint64
	leaves    []uint32 // as many bits as any budget can use
	open      []openBranch
}

// An openBranch has its left child written, and not yet its right.
type openBranch struct {
	depth      uint64 // of its children
	leftKeys   uint64
	rightStart uint64
}

func (w *trieWriter) start(m model, labelBits uint64) {
	data := append(append(w.data[:0], make([]byte, headerBytes)...), m.stored...)
	aboveRoot := openBranch{}
	*w = trieWriter{data: data, length: 8 * uint64(len(data)), labelBits: labelBits, leaves: w.leaves[:0], open: append(w.open[:0], aboveRoot)}
}

// put adds a number of count bits, at most windowBits.
func (w *trieWriter) put(value, count uint64) {
	w.pending |= value << (w.length % 8)
	w.data = binary.LittleEndian.AppendUint64(w.data[:w.length/8], w.pending)
	w.pending >>= (w.length%8 + count) &^ 7
	w.length += count
}

// addLeaf adds the leaf of c, and the branches that end with it. Next is how many bits tell the next code from c, or 0 if there is none.
func (w *trieWriter) addLeaf(c *code, next uint64) {
	last, keys := len(w.open)-1, uint64(1)
	w.leaves = append(w.leaves, uint32(top(c.window(max(w.open[last].depth, next)), maxLeafBits)))
	w.put(0, 1)
	for ; w.open[last].depth > next; last-- {
		b, parent := &w.open[last], max(w.open[last-1].depth, next)
		if total := b.leftKeys + keys; total > fewKeys {
			count := uint64(bits.Len64(total))
			w.put(keys<<(count+sizeShift)|(w.length-b.rightStart), 2*count+sizeShift)
		}
		keys += b.leftKeys
		length := b.depth - 1 - parent
		count, size := min(length, w.labelBits), 2*uint64(bits.Len64(length+1))
		w.put((1<<(size-1)|(length+1))<<count|top(c.window(parent), count), size+count)
	}
	w.open = append(w.open[:last+1], openBranch{next, keys, w.length})
}

// finish adds the leaves' bits, completes h, and returns the filter.
func (w *trieWriter) finish(h header) []byte {
	h.Keys, h.TrieEnd, h.LabelBits = uint32(len(w.leaves)), uint32(w.length), uint8(w.labelBits)
	for _, leaf := range w.leaves {
		w.put(uint64(leaf>>(maxLeafBits-h.LeafBits)), uint64(h.LeafBits))
	}
	_, _ = binary.Encode(w.data, binary.LittleEndian, h) // there is room
	return w.data[:(w.length+7)/8]
}
