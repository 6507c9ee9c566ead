package ribbon

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/siftdb/siftdb/internal/cpu"
)

const (
	// seeds is how many sets of equations Solve tries. About one set in twenty has no
	// solution, so all of them fail only for hashes that were crafted to.
	seeds = 12
	// prefetchDistance is how many keys ahead the row of an equation is prefetched.
	prefetchDistance = 8
)

// A system holds equations in echelon form: row i is empty, or starts at slot i.
type system struct{ rows []Equation }

// Rows returns how many rows Solve needs for that many blocks. Each takes 24 bytes.
func Rows(blocks uint64) int { return int(blocks * blockSlots) }

// Solve fills bits with a filter that holds the hashes in all the parts. A hash may occur more than once. It works in rows,
// which are the Rows of the filter's blocks. Those should be BlocksFor the hashes, and must be Valid for bits.
// Solve reports false if it finds no solution.
func Solve(hashes [][]uint64, rows []Equation, bits []byte) (Filter, bool) {
	s, blocks := system{rows}, uint64(len(rows)/blockSlots)
	for seed := range uint8(seeds) {
		if shape := (Shape{blocks, seed}); s.eliminate(shape, hashes) {
			f := New(shape, bits)
			s.substitute(&f)
			return f, true
		}
	}
	return Filter{}, false
}

// eliminate fills the rows with the Equations of the hashes, by Gaussian
// elimination. It reports false if they contradict each other.
func (s *system) eliminate(shape Shape, hashes [][]uint64) bool {
	clear(s.rows)
	for _, part := range hashes {
		for i, hash := range part {
			if i+prefetchDistance < len(part) {
				later, _ := shape.start(part[i+prefetchDistance])
				cpu.Prefetch(s.rows[later:][:8])
			}
			if start, seeded := shape.start(hash); !s.add(start, equationOf(seeded)) {
				return false
			}
		}
	}
	return true
}

// add subtracts from e each row that starts where e does, until e starts at an empty
// row and can take it. If nothing is left of e, the rows either imply it, as for a
// repeated hash, or contradict it; add reports false in the second case.
func (s *system) add(start uint64, e Equation) bool {
	for {
		row := &s.rows[start]
		if row.low == 0 {
			*row = e
			return true
		}
		e = Equation{e.low ^ row.low, e.high ^ row.high, e.fingerprint ^ row.fingerprint}
		if e.low == 0 {
			if e.high == 0 {
				return e.fingerprint == 0
			}
			e.low, e.high, start = e.high, 0, start+64
		}
		skip := uint64(bits.TrailingZeros64(e.low)) & 63
		e.low, e.high, start = e.low>>skip|e.high<<1<<(63-skip), e.high>>skip, start+skip
	}
}

// substitute computes f's slots from the last to the first. Each row then has only one
// unknown slot, its first. The slot of an empty row is free, and becomes zero.
func (s *system) substitute(f *Filter) {
	// For each column, the bits of the 128 slots that were computed last.
	var all [maxColumns]struct{ low, high uint64 }
	for block := f.Blocks; block > 0; {
		block--
		trailing := f.bits[f.trailing(block):f.trailing(block+1)]
		columns := all[:f.leading+uint64(len(trailing))/wordBytes]
		for _, row := range slices.Backward(s.rows[block*blockSlots:][:blockSlots]) {
			for i := range columns {
				c := &columns[i]
				low, high := c.low<<1, c.high<<1|c.low>>63
				c.low, c.high = low|parity(low&row.low^high&row.high)^row.fingerprint&1, high
				row.fingerprint >>= 1
			}
		}
		for i, c := range columns[:f.leading] {
			binary.LittleEndian.PutUint64(f.bits[leadingBytes*block+uint64(wordBytes*i):], c.low)
		}
		for i, c := range columns[f.leading:] {
			binary.LittleEndian.PutUint64(trailing[wordBytes*i:], c.low)
		}
	}
}
