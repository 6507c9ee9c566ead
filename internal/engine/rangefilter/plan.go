package rangefilter

import (
	"math"
	"math/bits"
	"slices"
)

const (
	maxLabelBits = 8
	maxExtraBits = 24
	// noBranch stands for the branch between two codes that are equal as far as a filter can look. A list needs the bits after it.
	noBranch = maxDepth - 64
)

// A plan is the shape of a filter.
type plan struct {
	header
	nodes []node // each before its left subtree, and that before its right
}

const nodeBytes = 16

type node struct {
	depth, length uint16 // of its path
	count         uint32 // of a list, or 0 for a branch
	left          uint32 // the size of a branch's left child
	sizeBits      uint8  // how many bits that size takes
}

// divide adds the nodes for the keys that have these branches between them, and share their bits up to depth.
func (p *plan) divide(branches []uint16, depth uint16) {
	first := uint16(noBranch)
	for _, b := range branches {
		first = min(first, b)
	}
	switch {
	case first == noBranch:
		p.nodes = append(p.nodes, node{depth: depth, count: uint32(len(branches) + 1)})
	case isEven(branches, first):
		p.nodes = append(p.nodes, node{depth: depth, length: first - depth, count: uint32(len(branches) + 1)})
	default:
		p.nodes = append(p.nodes, node{depth: depth, length: first - depth})
		i := slices.Index(branches, first)
		p.divide(branches[:i], first+1)
		p.divide(branches[i+1:], first+1)
	}
}

// isEven reports whether keys that share their bits up to depth are spread evenly enough for a list.
//
// Queries are taken to lie where the keys do. So around two keys that agree on i bits more than the list's length calls for, 2^i
// times as many pass as should, or else all. The mean of that factor is about 6 for random keys, and may be up to 16.
func isEven(branches []uint16, depth uint16) bool {
	const allPass, maxMean = 10, 16
	apart := depth + uint16(bits.Len(uint(len(branches))))
	var sum uint64
	for _, b := range branches {
		sum += 1 << min(b-min(b, apart), allPass)
	}
	return sum <= maxMean*uint64(len(branches))
}

// fit gives the lists as many extra bits as a filter of count keys has room for in maxBytes, and reports whether there are any.
func (p *plan) fit(maxBytes, count uint64) bool {
	// Where the paths are many and long, as among file names, their labels would leave the lists too little.
	for _, p.LabelBits = range []uint8{maxLabelBits, 0} {
		p.ExtraBits = 0
		p.measure()
		spare := 8 * (maxBytes - min(p.filterBytes(), maxBytes))
		for p.ExtraBits = uint8(min(spare/count, maxExtraBits)); p.ExtraBits > p.LabelBits/2; p.ExtraBits-- {
			p.measure()
			if p.filterBytes() <= maxBytes {
				return true
			}
		}
	}
	return false
}

func gammaBits(number uint64) uint64 { return 2*uint64(bits.Len64(number)) - 1 }

func (p *plan) labelBits(n *node) uint64 { return min(uint64(n.length), uint64(p.LabelBits)) }

// measure sets the sizes of the trie and its branches, and the depth.
func (p *plan) measure() {
	var sizes []uint64 // of the subtrees that have no parent yet
	p.Depth = 0
	for i := range slices.Backward(p.nodes) {
		n := &p.nodes[i]
		size := 1 + gammaBits(uint64(n.length)+1) + p.labelBits(n)
		if count := uint64(n.count); count > 0 {
			l := layoutOf(count, uint64(p.ExtraBits))
			size += gammaBits(count) + l.startsBits() + count*l.value
			p.Depth = max(p.Depth, n.depth+n.length+uint16(l.slot+l.value))
		} else {
			left, right := sizes[len(sizes)-1], sizes[len(sizes)-2]
			sizes = sizes[:len(sizes)-2]
			n.left, n.sizeBits = uint32(left), uint8(bits.Len64(left+right+uint64(bits.Len64(left+right))))
			size += uint64(n.sizeBits) + left + right
		}
		sizes = append(sizes, size)
	}
	p.TrieBits = uint32(min(sizes[0], math.MaxUint32))
}
