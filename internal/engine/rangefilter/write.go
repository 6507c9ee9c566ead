package rangefilter

import "encoding/binary"

// A bitWriter sets bits that are zero.
type bitWriter struct {
	data []byte
	at   uint64
}

// put writes a number of count bits, at most 57.
func (w *bitWriter) put(number, count uint64) {
	word := w.data[w.at/8:]
	binary.BigEndian.PutUint64(word, binary.BigEndian.Uint64(word)|number<<(-(w.at%8+count)%64))
	w.at += count
}

// write fills zeroed memory with the filter of the keys that c is about to go through.
func (p *plan) write(filter []byte, c *coder) {
	w := &bitWriter{filter, p.trieStart()}
	_, _ = binary.Encode(w.data, binary.LittleEndian, p.header) // there is room
	copy(w.data[headerBytes:], c.model.stored)
	c.move(c.next())
	for i := range p.nodes {
		n := &p.nodes[i]
		w.put(1-min(uint64(n.count), 1), 1)
		w.put(uint64(n.length)+1, gammaBits(uint64(n.length)+1))
		w.put(c.bits(uint64(n.depth), p.labelBits(n)), p.labelBits(n))
		if n.count == 0 {
			w.put(uint64(n.left), uint64(n.sizeBits))
		} else {
			p.writeList(w, c, uint64(n.depth+n.length), uint64(n.count))
		}
	}
}

// writeList writes the bits from depth on of count keys, and moves c past them.
func (p *plan) writeList(w *bitWriter, c *coder, depth, count uint64) {
	l := layoutOf(count, uint64(p.ExtraBits))
	w.put(count, gammaBits(count))
	starts, slot := *w, uint64(0)
	w.at += l.startsBits()
	for i := range count {
		cut := c.bits(depth, l.slot+l.value)
		for ; slot < cut>>l.value; slot++ {
			starts.put(i, l.start)
		}
		w.put(cut&(1<<l.value-1), l.value)
		if c.more() {
			c.move(c.next())
		}
	}
	for slot++; slot < 1<<l.slot; slot++ {
		starts.put(count, l.start)
	}
}
