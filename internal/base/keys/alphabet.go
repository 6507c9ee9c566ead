package keys

import (
	"math/bits"
	"slices"
)

// An Alphabet is the bytes that some keys are made of. It lets them be read as numbers in
// its base, so that keys of decimal digits lie as evenly between two bounds as binary ones do.
// The zero Alphabet is empty.
type Alphabet struct{ set [4]uint64 }

// AlphabetOf returns the alphabet of the keys from which these bytes are a sample.
//
// The share of the sample whose bytes occur only once estimates how much it misses (Good and Turing).
// If that is much, as it is for binary keys, the alphabet is every byte from the least to the greatest.
func AlphabetOf(sample []byte) (a Alphabet) {
	var counts [256]int
	for _, b := range sample {
		counts[b]++
	}
	once := 0
	for _, count := range counts {
		if count == 1 {
			once++
		}
	}
	a.add(sample)
	if once > len(sample)/10 {
		for b, last := int(slices.Min(sample)), int(slices.Max(sample)); b < last; b++ {
			a.add([]byte{byte(b)})
		}
	}
	return a
}

func (a *Alphabet) add(text []byte) {
	for _, b := range text {
		a.set[b/64] |= 1 << (b % 64)
	}
}

// below returns how many bytes of the alphabet are less than limit, which may be 256.
func (a *Alphabet) below(limit int) (count int) {
	for i, word := range a.set {
		count += bits.OnesCount64(word & (1<<max(limit-64*i, 0) - 1))
	}
	return count
}

// Fraction returns about what share of the keys in whole lie in part, which whole must cover.
func (a *Alphabet) Fraction(part, whole Range) float64 {
	if part.Covers(whole) {
		return 1
	}
	shared := SharedPrefixLen(whole.Start, whole.End)
	digits := *a
	for _, bound := range [][]byte{whole.Start, whole.End} { // so that the bounds are different numbers
		digits.add(bound[shared:min(shared+1, len(bound))])
	}
	width := func(r Range) float64 {
		end := 1.0
		if len(r.End) > 0 {
			end = digits.number(r.End[shared:])
		}
		return end - digits.number(r.Start[shared:])
	}
	if width(whole) <= 0 {
		return 0.5
	}
	return width(part) / width(whole)
}

// number reads the first few bytes of text as the digits after the point of a number from 0 to 1.
// It never gives a greater key a smaller number.
func (a *Alphabet) number(text []byte) (n float64) {
	const precision = 12
	unit, radix := 1.0, float64(max(a.below(256), 1))
	for _, b := range text[:min(len(text), precision)] {
		unit /= radix
		n += unit * float64(a.below(int(b)))
		if a.set[b/64]&(1<<(b%64)) == 0 {
			break
		}
	}
	return n
}
