package cache

import "golang.org/x/sys/unix"

// preferHugePages spares hits a miss in the TLB. The first huge page's worth is
// left out, so that a store that is hardly read takes hardly any memory.
func preferHugePages(memory []byte) {
	const hugePage = 2 << 20
	if len(memory) > hugePage {
		_ = unix.Madvise(memory[hugePage:], unix.MADV_HUGEPAGE) // only advice
	}
}
