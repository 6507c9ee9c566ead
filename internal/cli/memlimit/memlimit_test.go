package memlimit

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheTightestLimitIsNamed(t *testing.T) {
	const mib = 1 << 20
	for want, given := range map[Limit]struct {
		limits string
		cgroup int64
	}{
		{15260 * mib, "the machine's limit of 16 GiB"}: {limits: "Max address space   unlimited   unlimited   bytes\n"},
		{896 * mib, "the 2.0 GiB limit of ulimit -v"}: {
			limits: "Max data size   2147483648   unlimited   bytes\nMax address space   2147483648   unlimited   bytes\n",
		},
		{minAvailable, "the 256 MiB limit of ulimit -d"}:             {limits: "Max data size   268435456   unlimited   bytes\n", cgroup: 1024 * mib},
		{1820 * mib, "the 2.0 GiB limit of the container or cgroup"}: {cgroup: 2048 * mib},
	} {
		root := fstest.MapFS{
			"proc/meminfo":     {Data: []byte("MemTotal:  12582912 kB\nSwapTotal:  4194304 kB\n")},
			"proc/self/status": {Data: []byte("VmSize:\t1048576 kB\nVmRSS:\t102400 kB\nVmData:\t204800 kB\n")},
			"proc/self/limits": {Data: []byte(given.limits)},
		}
		assert.Equal(t, want, read(root, given.cgroup))
	}
}

func TestNothingIsLimitedIfNoFileCanBeRead(t *testing.T) {
	assert.Equal(t, Limit{Available: math.MaxInt64}, read(fstest.MapFS{}, 0))
}
