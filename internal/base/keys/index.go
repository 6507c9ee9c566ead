package keys

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Abbreviate returns the first eight bytes of key, padded with zeros, as a number.
// Keys with different abbreviations are ordered as their abbreviations are.
func Abbreviate(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var abbreviation uint64
	for i, b := range key {
		abbreviation |= uint64(b) << ((56 - 8*i) & 63)
	}
	return abbreviation
}

// Group is how many abbreviations a search compares at once: a cache line of them.
const Group = 8

// A node is a group of abbreviations, padded with the largest number.
type node [Group]uint64

// An Index is a sorted list of keys, laid out for searching. The search compares
// abbreviations, which are taken after the prefix that all the keys share, and
// reads a key itself only to break a tie.
//
// The abbreviations are the leaves of a static B-tree. Each level above holds the
// first abbreviation of every node in the level below, except for the first node.
//
// A large share of the keys that all tie, as those of one bucket do, is kept in a nested
// Index instead, which takes its abbreviations after the longer prefix that they share.
type Index struct {
	prefix []byte
	count  int
	nested []nestedIndex // in order
	leaves []node
	upper  [][]node // top first
	ties   tieBreaker
}

// treeAbbreviation is Abbreviate, capped so that it is less than the padding.
func treeAbbreviation(key []byte) uint64 { return min(Abbreviate(key), math.MaxUint64-1) }

type nestedIndex struct {
	abbreviation uint64 // of all its keys
	before       int    // how many keys that are not nested come before them
	*Index
}

// These limits on nesting keep a search short, and keep long prefixes from being stored many times.
const maxNested, maxNestingDepth, maxNestedPrefixBytes = 16, 2, 64

// NewIndex returns an index that holds copies of sorted.
func NewIndex(sorted [][]byte) Index { return newIndex(sorted, maxNestingDepth) }

// nest moves each large group of ties into a nested index, and returns the other keys.
func (x *Index) nest(sorted [][]byte, depth int) (rest [][]byte) {
	skip, kept := len(x.prefix), 0 // the keys before kept are in rest, or nested
	for from, to := 0, 1; from < len(sorted); to++ {
		abbreviation := treeAbbreviation(sorted[from][skip:])
		if to < len(sorted) && treeAbbreviation(sorted[to][skip:]) == abbreviation {
			continue
		}
		if tied := sorted[from:to]; len(tied) >= max(Group, len(sorted)/maxNested) && SharedPrefixLen(tied[0], tied[len(tied)-1]) <= maxNestedPrefixBytes {
			rest, kept = append(rest, sorted[kept:from]...), to
			x.nested = append(x.nested, nestedIndex{abbreviation, len(rest), new(newIndex(tied, depth-1))})
		}
		from = to
	}
	if kept == 0 {
		return sorted
	}
	return append(rest, sorted[kept:]...)
}

func newIndex(sorted [][]byte, depth int) Index {
	x := Index{count: len(sorted)}
	if len(sorted) > 0 {
		first, last := sorted[0], sorted[len(sorted)-1]
		x.prefix = bytes.Clone(first[:SharedPrefixLen(first, last)])
	}
	if depth > 0 {
		sorted = x.nest(sorted, depth)
	}
	abbreviation := func(i int) uint64 { return treeAbbreviation(sorted[i][len(x.prefix):]) }
	ties := tieBreakerBuilder{skip: len(x.prefix)}
	ties.records, ties.bounds = make([]byte, 0, 8*len(sorted)), make([]uint32, 1, len(sorted)+1)
	for from, to := 0, 1; from < len(sorted); to++ {
		if to == len(sorted) || abbreviation(to) != abbreviation(from) {
			ties.addTied(sorted[from:to], [2][]byte{})
			from = to
		}
	}
	x.ties, x.leaves = ties.finish(), pack(len(sorted), abbreviation)
	for level := x.leaves; len(level) > 1; level = x.upper[0] {
		x.upper = slices.Insert(x.upper, 0, pack(len(level)-1, func(i int) uint64 { return level[i+1][0] }))
	}
	return x
}

func pack(count int, abbreviation func(int) uint64) []node {
	nodes := make([]node, max((count+Group-1)/Group, 1))
	for i := range Group * len(nodes) {
		nodes[i/Group][i%Group] = math.MaxUint64
		if i < count {
			nodes[i/Group][i%Group] = abbreviation(i)
		}
	}
	return nodes
}

// Rank returns how many of the keys are at or before key.
func (x *Index) Rank(key []byte) int { return x.RankWithPrefetch(key, nil) }

// RankWithPrefetch is Rank for a caller that will use the result as an index into
// an array of its own. Before the last step, which is likely to be a cache miss, it
// calls fetch with a lower bound: the result is about first, or up to Group more.
func (x *Index) RankWithPrefetch(key []byte, fetch func(first int)) int { return x.rank(key, 0, fetch) }

// rank is RankWithPrefetch for an index that earlier keys, which it does not hold, come before.
func (x *Index) rank(key []byte, earlier int, fetch func(first int)) int {
	if len(x.prefix) > 0 && !bytes.HasPrefix(key, x.prefix) {
		if bytes.Compare(key, x.prefix) < 0 {
			return earlier
		}
		return earlier + x.count
	}
	suffix := key[len(x.prefix):]
	abbreviation := treeAbbreviation(suffix)
	for _, n := range x.nested {
		if n.abbreviation == abbreviation {
			return n.rank(key, earlier+n.before, fetch)
		} else if n.abbreviation > abbreviation {
			break
		}
		earlier += n.count
	}
	leaf := x.leafOf(abbreviation)
	if fetch != nil {
		fetch(earlier + Group*leaf)
	}
	within := x.leaves[leaf].rank(abbreviation)
	if within == 0 || x.leaves[leaf][(within-1)&(Group-1)] != abbreviation {
		return earlier + Group*leaf + within
	}
	return earlier + x.breakTie(suffix, abbreviation, Group*leaf+within)
}

func (x *Index) leafOf(abbreviation uint64) (at int) {
	for _, level := range x.upper {
		at = Group*at + level[at].rank(abbreviation)
	}
	return at
}

// breakTie ranks suffix among those with its abbreviation, which come just before end.
func (x *Index) breakTie(suffix []byte, abbreviation uint64, end int) int {
	start := 0
	if abbreviation > 0 {
		leaf := x.leafOf(abbreviation - 1)
		start = Group*leaf + x.leaves[leaf].rank(abbreviation-1)
	}
	return x.ties.rank(suffix, start, end)
}

// rank returns how many of the abbreviations are at most target. It compares them
// all, which is quicker than a binary search, whose steps depend on each other.
func (n *node) rank(target uint64) int {
	return int(Group - (above(n[0], target) + above(n[1], target) + above(n[2], target) + above(n[3], target)) -
		(above(n[4], target) + above(n[5], target) + above(n[6], target) + above(n[7], target)))
}

// above returns 1 if a > b, without a branch.
func above(a, b uint64) uint64 {
	_, borrow := bits.Sub64(b, a, 0)
	return borrow
}

// Bytes returns about the memory that the index takes.
func (x *Index) Bytes() int {
	const nodeBytes, indexBytes = 8 * Group, 200
	size := len(x.prefix) + nodeBytes*len(x.leaves)*Group/(Group-1) + x.ties.bytes()
	for _, n := range x.nested {
		size += indexBytes + n.Bytes()
	}
	return size
}
