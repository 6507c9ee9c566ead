//go:build !race && (amd64 || arm64)

package clients

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
)

func number(t *testing.T, pattern, text string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, text)
	n, err := strconv.Atoi(match[1])
	require.NoError(t, err)
	return n
}

// peakKiB returns the most memory that a process has had.
func peakKiB(t *testing.T, cmd *exec.Cmd) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	require.NoError(t, err)
	return number(t, `VmHWM:\s*(\d+) kB`, string(status))
}

func TestServeStoresTheLargestValueInUnderAGibibyte(t *testing.T) {
	testsize.SkipUnlessFull(t)
	cmd, address := startServing(t, t.TempDir())
	client := connect(t, redis.Options{Addr: address})
	require.NoError(t, client.Set(t.Context(), "k", make([]byte, siftdb.MaxValueSize), 0).Err())
	require.NoError(t, client.Set(t.Context(), "next", "v", 0).Err())
	assert.Less(t, peakKiB(t, cmd), 1<<20)
	value, err := client.Get(t.Context(), "k").Bytes()
	require.NoError(t, err)
	assert.Equal(t, siftdb.MaxValueSize, len(value)) //nolint:testifylint // Len would print the value
}

func TestServeAdmitsOnlyTheClientsThatFitItsDescriptors(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -n 64 && exec kvcli --db db --memtable-size 16KiB serve --listen 127.0.0.1:0")
	cmd.Dir = t.TempDir()
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it
	log := bufio.NewScanner(stderr)
	require.True(t, log.Scan())
	address := fmt.Sprint("127.0.0.1:", number(t, `address=\S+:(\d+)`, log.Text()))
	require.True(t, log.Scan())
	admitted := number(t, `--max-clients is lowered .* max-clients=(\d+)`, log.Text())

	client := connect(t, redis.Options{Addr: address})
	require.NoError(t, client.Ping(t.Context()).Err())
	for i := 1; i < 100; i++ {
		idle, err := net.Dial("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { idle.Close() })
		if i >= admitted {
			reply, _ := bufio.NewReader(idle).ReadString('\n')
			require.Equal(t, "-ERR max number of clients reached\r\n", reply)
		}
	}
	for i := range testsize.Pick(250, 1000) {
		require.NoError(t, client.Set(t.Context(), fmt.Sprint(i*7919%1000), strings.Repeat("v", 3000+i*2), 0).Err())
		require.NoError(t, client.Get(t.Context(), "0").Err())
	}
}

func TestServeKeepsClientsThatNeverReadWithinTheLimitOnMemory(t *testing.T) {
	const limitKiB = 256 << 10
	cmd, address := startServing(t, t.TempDir(), "--max-client-memory", fmt.Sprint(limitKiB, "KiB"))
	good := connect(t, redis.Options{Addr: address})
	require.NoError(t, good.Set(t.Context(), "k", make([]byte, 1<<20), 0).Err())
	before := peakKiB(t, cmd)
	for range 20 {
		greedy, err := net.Dial("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { greedy.Close() })
		_, err = greedy.Write([]byte(strings.Repeat("GET k\r\n", 300)))
		require.NoError(t, err)
	}
	for range 300 {
		value, err := good.Get(t.Context(), "k").Bytes()
		require.NoError(t, err)
		require.Len(t, value, 1<<20)
	}
	assert.Less(t, peakKiB(t, cmd)-before, limitKiB)
}
