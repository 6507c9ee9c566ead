package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit in which a disk keeps or loses writes.
const sectorSize = 512

// AfterPowerCut returns a new file system that holds what m might hold had the
// power failed now. The seed picks one outcome, always the same for the same
// history. m itself carries on unharmed.
//
// In each sector of 512 bytes, the unsynced bytes are kept, lost, zeroed or
// garbled; synced bytes beside them stay, as do synced bytes that a write left
// exactly as they were. A file's length is anything from its
// synced length to its present one. Each unsynced create, rename and remove is
// kept or lost, whatever became of the others. A rename from one folder to
// another counts as a change to each.
//
// The result has no open files, locks or interceptor. It imitates Windows if m does.
func (m *Mem) AfterPowerCut(seed uint64) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	cut := powerCut{rand: rand.New(rand.NewPCG(seed, 0)), images: map[*node]*node{}}
	return newMem(cut.image(m.root), m.windows)
}

// AfterKill returns a new file system that holds what m would hold had its
// process died now. Nothing is lost, but what was unsynced still is, and is at
// risk in a later power cut.
//
// The result has no open files, locks or interceptor. It imitates Windows if m does.
func (m *Mem) AfterKill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return newMem(m.root.clone(map[*node]*node{}), m.windows)
}

// clone copies n and all below it. Nodes with several names are copied once.
func (n *node) clone(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	if c := n.content; c != nil {
		copies[n] = &node{content: &content{
			data: c.share(), shared: true, syncedSize: c.syncedSize,
			dropped: slices.Clone(c.dropped), unsynced: slices.Clone(c.unsynced),
		}}
		return copies[n]
	}
	folder := newFolder()
	copies[n] = folder
	for name, child := range n.durable {
		folder.durable[name] = child.clone(copies)
	}
	folder.names = maps.Clone(folder.durable)
	for _, change := range n.unsynced {
		change.node = change.node.clone(copies)
		folder.edit(change)
	}
	return folder
}

type powerCut struct {
	rand   *rand.Rand
	images map[*node]*node
}

func (p powerCut) image(n *node) *node {
	if !n.isFolder() {
		data := p.bytes(n.content)
		p.images[n] = &node{content: &content{data: slices.Clip(data), shared: true, syncedSize: len(data)}}
		return p.images[n]
	}
	folder := newFolder()
	p.images[n] = folder
	names := maps.Clone(n.durable)
	rate := p.damageRate()
	for _, change := range n.unsynced {
		if p.rand.Float64() >= rate {
			change.applyTo(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		switch seen := p.images[names[name]]; {
		case seen == nil:
			folder.names[name] = p.image(names[name])
		case !seen.isFolder(): // A half-kept move leaves a file two names, but never a folder.
			folder.names[name] = seen
		}
	}
	folder.durable = maps.Clone(folder.names)
	return folder
}

// damageRate picks the share of one file's or folder's changes that are damaged.
// With a fixed rate of one half, a cut would almost never lose all changes, or just one in many.
func (p powerCut) damageRate() float64 {
	return [...]float64{0, 0.1, 0.5, 0.5, 1}[p.rand.IntN(5)]
}

func (p powerCut) bytes(c *content) []byte {
	spans := slices.Concat(c.dropped, c.unsynced)
	extent := max(len(c.data), c.syncedSize)
	for _, s := range spans {
		extent = max(extent, s.end)
	}
	data := c.share()
	if len(spans) > 0 || extent > len(data) {
		data = make([]byte, extent)
		copy(data, c.data)
	}

	rate := p.damageRate()
	for _, s := range slices.Backward(spans) {
		for start := s.start - s.start%sectorSize; start < s.end; start += sectorSize {
			if p.rand.Float64() < rate {
				p.damage(data, s.within(start, start+sectorSize))
			}
		}
	}

	shortest, longest := min(len(c.data), c.syncedSize), max(len(c.data), c.syncedSize)
	sizes := [...]int{shortest, longest, longest, shortest + p.rand.IntN(longest-shortest+1)}
	return data[:sizes[p.rand.IntN(len(sizes))]]
}

func (p powerCut) damage(data []byte, s span) {
	part := data[s.start:s.end]
	switch p.rand.IntN(3) {
	case 0: // lost
		clear(part[copy(part, s.old):])
	case 1: // zeroed
		clear(part)
	default: // garbled
		for i := range part {
			part[i] = byte(p.rand.Uint32())
		}
	}
}
