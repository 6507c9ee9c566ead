package cpu

import "golang.org/x/sys/unix"

func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// AvoidHugePages asks the system not to back memory with huge pages, as some do unasked.
func AvoidHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) }
