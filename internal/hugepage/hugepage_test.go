package hugepage

import (
	"testing"
	"unsafe"
)

func TestAdviceCoversOnlyWholePages(t *testing.T) {
	aligned := within(make([]byte, 5*Size))
	if address := uintptr(unsafe.Pointer(&aligned[0])); address%Size != 0 {
		t.Fatalf("the pages start at %#x", address)
	}
	for _, c := range []struct{ from, to, firstPage, pages int }{
		{0, 0, 0, 0},
		{1, 100, 0, 0},
		{1, 2*Size - 1, 0, 0},
		{0, Size, 0, 1},
		{1, 4*Size - 1, 1, 2},
	} {
		got := within(aligned[c.from:c.to])
		if len(got) != c.pages*Size || c.pages > 0 && &got[0] != &aligned[c.firstPage*Size] {
			t.Errorf("bytes %d to %d: got %d bytes, want %d pages from page %d", c.from, c.to, len(got), c.pages, c.firstPage)
		}
	}
}
