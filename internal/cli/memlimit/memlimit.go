// Package memlimit finds out how much more memory the process may use. Go cannot
// recover from a failed allocation, so a command asks before it makes a large one.
//
// Only the limits of Linux are known. On other systems nothing is refused.
package memlimit

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	automemlimit "github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	// minAvailable is always allowed, so that ordinary input is never refused
	// because of an estimate.
	minAvailable = 16 << 20
	// addressMargin is address space that is left for the runtime, which maps its
	// heap in arenas of 64 MiB.
	addressMargin = 128 << 20
)

// A Limit is the tightest of the limits on the process's memory.
type Limit struct {
	Available int64  // bytes that the process may still allocate
	Name      string // for messages, such as "the 2.0 GiB limit of ulimit -v"
}

func (l Limit) String() string {
	return fmt.Sprintf("%s is available under %s", humanize.IBytes(uint64(l.Available)), l.Name)
}

// Current returns the limit as it is now. If no limit is known, Available is
// math.MaxInt64.
func Current() Limit {
	if runtime.GOOS != "linux" {
		return Limit{Available: math.MaxInt64}
	}
	cgroup, _ := automemlimit.FromCgroup() // 0 if there is none, or it is not known
	return read(os.DirFS("/"), int64(min(cgroup, math.MaxInt64)))
}

// Check returns an error if the process cannot allocate size more bytes. The
// message starts with what, which names the thing that needs them.
func Check(what string, size uint64) error {
	if size <= minAvailable || size <= uint64(Current().Available) {
		return nil
	}
	debug.FreeOSMemory() // Garbage must not count as memory in use.
	if limit := Current(); size > uint64(limit.Available) {
		return fmt.Errorf("%s needs %s of memory, but only %s", what, humanize.IBytes(size), limit)
	}
	return nil
}

// read returns the tightest of the cgroup's limit and those in the /proc folder of root. It ignores
// what other processes use, because much of that is cache which the system can drop.
func read(root fs.FS, cgroup int64) Limit {
	tightest := Limit{Available: math.MaxInt64}
	consider := func(name string, total, used int64) {
		if available := max(total-used, minAvailable); total > 0 && available < tightest.Available {
			tightest = Limit{available, fmt.Sprintf(name, humanize.IBytes(uint64(total)))}
		}
	}
	used := func(label string) int64 { return number(root, "proc/self/status", label) << 10 }
	consider("the %s limit of ulimit -v", number(root, "proc/self/limits", "Max address space"), used("VmSize:")+addressMargin)
	consider("the %s limit of ulimit -d", number(root, "proc/self/limits", "Max data size"), used("VmData:")+addressMargin)

	// A sixteenth of physical memory is left for the kernel and the runtime.
	resident := used("VmRSS:")
	machine := (number(root, "proc/meminfo", "MemTotal:") + number(root, "proc/meminfo", "SwapTotal:")) << 10
	consider("the machine's limit of %s", machine, resident+machine/16)
	consider("the %s limit of the container or cgroup", cgroup, resident+cgroup/16)
	return tightest
}

// number returns the number that follows label at the start of a line of a file.
// It returns 0 if there is none, as when the file says "unlimited".
func number(root fs.FS, file, label string) int64 {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		rest, found := strings.CutPrefix(line, label)
		if fields := strings.Fields(rest); found && len(fields) > 0 {
			n, _ := strconv.ParseInt(fields[0], 10, 64)
			return n
		}
	}
	return 0
}
