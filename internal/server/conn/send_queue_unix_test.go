//go:build unix

package conn

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/memory"
)

// The kernel wakes a writer only when much of its buffer is free, which this client never brings about.
func TestAClientThatReadsALittleIsSeenToMakeProgress(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	q := newSendQueue(accepted, memory.NewAccount(1<<30).Open(nil))
	defer q.Close()
	_, err = q.Write(make([]byte, 64<<20))
	require.NoError(t, err)

	var stuckAt int
	require.Eventually(t, func() bool {
		before := stuckAt
		stuckAt, _ = q.backlog()
		return stuckAt == before
	}, time.Minute, 700*time.Millisecond)
	_, err = io.CopyN(io.Discard, client, 512<<10)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		unsent, _ := q.backlog()
		return unsent < stuckAt
	}, time.Minute, 10*time.Millisecond)
}
