package tablefile

import (
	"github.com/siftdb/siftdb/internal/base/cache"
)

// ForgetBlocks takes the table's blocks out of the cache for good. Reads of the
// file must fail by then, so that an index which is loaded later caches nothing.
func (r *Sections) ForgetBlocks() {
	if x := r.index.Load(); x != nil {
		r.Cache.Forget(func(yield func(*cache.Slot) bool) {
			for i := range x.Len() {
				if !yield(&x.blocks[i].slot) {
					return
				}
			}
			r.Parts.Slots(yield)
		})
	}
	if s := r.references.Load(); s != nil {
		r.Cache.Forget(func(yield func(*cache.Slot) bool) {
			for i := 0; i < len(s.blocks) && yield(&s.blocks[i].slot); {
				i++
			}
		})
	}
}
