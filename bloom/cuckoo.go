package bloom

import "math"

// Cuckoo is a cuckoo filter: it keeps a short fingerprint of each key in one
// of two buckets. It removes keys like a [Counting], in about a third of the
// memory, but can be full.
//
// A key added twice takes two slots and must be removed twice. Its buckets
// have eight slots, so a ninth Add of one key always fails.
type Cuckoo struct {
	base
	table cuckooTable
	count uint64
}

// NewCuckoo returns a filter with room for capacity distinct keys, at which
// its false-positive rate is at most rate.
func NewCuckoo(capacity uint64, rate float64, opts ...Option) (*Cuckoo, error) {
	if capacity == 0 {
		return nil, errNoCapacity
	}
	if err := checkRate(capacity, rate); err != nil {
		return nil, err
	}
	// Adding starts to fail near 97% full. The other terms are for small
	// tables, where luck counts for more.
	keys := float64(capacity)
	slots := keys/0.94 + 3*math.Sqrt(keys) + 16
	table := cuckooTable{buckets: 2 * uint64(math.Ceil(slots/(2*bucketSlots))), width: minWidth}
	for table.rate(capacity) > rate-collisionRate(capacity) || table.crowding(capacity) > 1e-6 {
		table.width++
	}
	if err := checkBytes(table.bytes()); err != nil {
		return nil, err
	}
	table.slots = allocBytes(table.bytes())
	return &Cuckoo{base: settingsOf(opts).base, table: table}, nil
}

// Add adds key, or returns [ErrFull] and changes nothing.
func (c *Cuckoo) Add(key []byte) error { return c.AddHash(c.Hash(key)) }

// AddString is Add for a string.
func (c *Cuckoo) AddString(key string) error { return c.Add(bytesOf(key)) }

// AddHash is Add for a key whose Hash is known.
func (c *Cuckoo) AddHash(hash uint64) error {
	if c.table.slots == nil {
		panic(zeroValuePanic)
	}
	fingerprint, first, second := c.table.locate(hash)
	slot, ok := c.table.findIn(first, second, emptySlot)
	if !ok {
		if slot, ok = c.table.vacate(first, second); !ok {
			return ErrFull
		}
	}
	c.table.set(slot, fingerprint)
	c.count++
	return nil
}

// Remove undoes one Add of key. It reports false, and changes nothing, if key
// is certainly absent. Remove only keys that were added: removing a false
// positive makes the filter miss another key.
func (c *Cuckoo) Remove(key []byte) bool { return c.RemoveHash(c.Hash(key)) }

// RemoveString is Remove for a string.
func (c *Cuckoo) RemoveString(key string) bool { return c.Remove(bytesOf(key)) }

// RemoveHash is Remove for a key whose Hash is known.
func (c *Cuckoo) RemoveHash(hash uint64) bool {
	slot, ok := c.find(hash)
	if ok {
		c.table.set(slot, emptySlot)
		c.count--
	}
	return ok
}

func (c *Cuckoo) find(hash uint64) (slot uint64, ok bool) {
	if c.count == 0 {
		return 0, false
	}
	fingerprint, first, second := c.table.locate(hash)
	return c.table.findIn(first, second, fingerprint)
}

// Contains reports false if key is certainly absent, and true if it is
// probably present.
func (c *Cuckoo) Contains(key []byte) bool { return c.ContainsHash(c.Hash(key)) }

// ContainsString is Contains for a string.
func (c *Cuckoo) ContainsString(key string) bool { return c.Contains(bytesOf(key)) }

// ContainsHash is Contains for a key whose Hash is known.
func (c *Cuckoo) ContainsHash(hash uint64) bool {
	_, ok := c.find(hash)
	return ok
}

// ContainsMany sets out[i] to Contains(keys[i]). It panics if out is shorter
// than keys.
func (c *Cuckoo) ContainsMany(keys [][]byte, out []bool) { containsEach(c, keys, out) }

// Bits returns the size of the filter.
func (c *Cuckoo) Bits() uint64 { return 8 * uint64(len(c.table.slots)) }

// Count returns the exact number of keys held, repeats included.
func (c *Cuckoo) Count() uint64 { return c.count }

// Rate returns the chance, as the filter stands, that Contains reports an
// absent key.
func (c *Cuckoo) Rate() float64 {
	if c.count == 0 {
		return 0
	}
	return c.table.rate(c.count)
}

// cuckooHeader is the encoded form of all but the slots.
type cuckooHeader struct {
	Buckets uint64
	Width   uint8
}

func (c *Cuckoo) encode(e *encoder) {
	e.preamble(kindCuckoo, c.base)
	writeFields(e, cuckooHeader{c.table.buckets, c.table.width})
	e.array(c.table.slots)
}

func (c *Cuckoo) decode(d *decoder, shared base) {
	h := readFields[cuckooHeader](d)
	*c = Cuckoo{base: shared, table: cuckooTable{buckets: h.Buckets, width: h.Width, slots: d.array()}}
	size := uint64(len(c.table.slots))
	if !d.require(h.Width >= minWidth && h.Width <= maxWidth && h.Buckets > 0 && h.Buckets%2 == 0 &&
		h.Buckets <= size && c.table.bytes() == size, "impossible buckets") {
		return
	}
	for slot := range h.Buckets * bucketSlots {
		if c.table.get(slot) != emptySlot {
			c.count++
		}
	}
}
