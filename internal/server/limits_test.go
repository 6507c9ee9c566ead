package server

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARequestPastALimitIsRefusedAtItsHeader(t *testing.T) {
	f := startTCP(t, Config{Limits: Limits{Arguments: 3, RequestBytes: 1000}})
	for header, want := range map[string]string{
		"*4":           "-ERR Protocol error: invalid multibulk length: the limit is 3 arguments",
		"*2\r\n$1001":  "-ERR Protocol error: invalid bulk length: the limit is 1000 bytes",
		"*1\r\n+oops":  "-ERR Protocol error: expected '$', got '+'",
		"POST / HTTP/": "closed",
	} {
		p := f.dial()
		p.send("SET k v", header, "DEL k")
		assert.Equal(t, []string{"+OK", want, "closed"}, []string{p.read(), p.read(), p.read()})
	}
	f.dial().expect("GET k => $v")
}

func TestAClientStillSendingAnOversizedValueGetsItsError(t *testing.T) {
	p := startTCP(t, Config{Limits: Limits{RequestBytes: 1000}}).dial()
	assert.Contains(t, p.call("SET", "k", strings.Repeat("v", 16<<20)), "the limit is 1000 bytes")
}

func TestRepliesAndTransactionsAreBounded(t *testing.T) {
	p := start(t, Config{Limits: Limits{RequestBytes: 1000, QueuedCommands: 3}}).dial()
	value := strings.Repeat("v", 600)
	p.expect(`
		SET k ` + value + ` => +OK
		APPEND k ` + value + ` => -ERR string exceeds maximum allowed size (proto-max-bulk-len)
		MGET k k => -ERR reply is larger than the server's limit
		MULTI => +OK
		GET k => +QUEUED
		GET k => +QUEUED
		INCR n => +QUEUED
		EXEC => -ERR reply is larger than the server's limit; the transaction did run
		MULTI => +OK
		INCR n => +QUEUED
		INCR n => +QUEUED
		INCR n => +QUEUED
		INCR n => -ERR a transaction is limited to 3 commands
		EXEC => -EXECABORT...
		WATCH a b c d => -ERR a client can watch at most 3 keys
		MULTI => +OK
		INCR n => +QUEUED
		EXEC => *-1
		GET n => $1`)
}

func TestAValueTooLargeToSendIsNotLost(t *testing.T) {
	f := start(t, Config{Limits: Limits{RequestBytes: 1000}})
	require.NoError(t, f.db.Put([]byte("k"), make([]byte, 1000)))
	f.dial().expect("GETDEL k => -ERR reply is larger...\n SET k v GET => -ERR reply is larger...\n STRLEN k => :1000")
}

func TestClientsPastTheLimitAreRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Limits: Limits{Clients: 1}})
		first := f.dial()
		assert.Equal(t, "-ERR max number of clients reached", f.dial().read())
		first.expect("QUIT => +OK")
		synctest.Wait()
		assert.Equal(t, 1, f.dial().info("rejected_connections"))
	})
}

func TestAClientThatStopsReadingIsDroppedAndDelaysNoOtherClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, valueBytes = 1 << 20, 100 << 10
		const flushBytes = 128 << 10 // the server queues replies in batches of about this size
		f := start(t, Config{Limits: Limits{UnreadBytes: limit}})
		stalled, other := f.dial(), f.dial()
		other.call("SET", "k", strings.Repeat("v", valueBytes))
		began := time.Now()
		stalled.send(slices.Repeat([]string{"INCR n", "GET k"}, 200)...)
		synctest.Wait()

		omem := regexp.MustCompile(`id=1 .* omem=(\d+)`).FindStringSubmatch(other.do("CLIENT LIST"))
		require.NotNil(t, omem)
		unsent, err := strconv.Atoi(omem[1])
		require.NoError(t, err)
		assert.InDelta(t, limit, unsent, flushBytes+valueBytes)
		other.expect("SET a 1 => +OK")
		assert.Zero(t, time.Since(began))
		time.Sleep(stallTimeout + time.Second)
		assert.Equal(t, 1, other.info("connected_clients"))
	})
}

func TestASlowReaderGetsEveryReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, Config{Limits: Limits{UnreadBytes: 1 << 10}}).dial()
		value := strings.Repeat("v", 100<<10)
		p.call("SET", "k", value)
		p.send(slices.Repeat([]string{"GET k"}, 30)...)
		for range 30 {
			time.Sleep(stallTimeout / 2)
			require.Equal(t, "$"+value, p.read())
		}
	})
}

func TestATrackingClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Limits: Limits{UnreadBytes: 1 << 10}})
		f.dialTracking("BCAST")
		p := f.dial()
		for range 100 {
			p.expect("SET k v => +OK")
		}
		synctest.Wait()
		assert.Equal(t, 1, p.info("connected_clients"))
	})
}

func TestAPipelineCanBeSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	const requests = 2000 // 20 MB each way, which is more than any socket buffer holds
	p := startTCP(t, Config{}).dial()
	word := strings.Repeat("w", 10_000)
	_, err := io.WriteString(p, strings.Repeat("*2\r\n$4\r\nECHO\r\n$10000\r\n"+word+"\r\n", requests)+"QUIT\r\n")
	require.NoError(t, err)
	for range requests {
		require.Equal(t, "$"+word, p.read())
	}
	assert.Equal(t, "+OK closed", p.read()+" "+p.read())
}

func TestUnauthenticatedClientsHaveSmallLimitsAndATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, mustLoadUsers(t, "secret", ""))
		assert.Contains(t, f.dial().do("*11"), "the limit is 10 arguments")
		assert.Contains(t, f.dial().do("*1\r\n$16385"), "the limit is 16384 bytes")

		unauthenticated, authenticated := f.dial(), f.dial()
		authenticated.send("AUTH secret", "EXISTS "+numbered("k", 20))
		assert.Equal(t, "+OK :0", authenticated.read()+" "+authenticated.read())
		time.Sleep(authTimeout - time.Second)
		unauthenticated.expect("RESET => +RESET")
		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, authenticated.info("connected_clients"))
	})
}
