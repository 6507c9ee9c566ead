package server

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These are a limit on the clients' memory, and the part of it that may be in use.
const clientMemory, usableMemory = 10 << 20, 4 << 20

func startWithLittleMemory(t *testing.T) *fixture {
	return start(t, Config{Limits: Limits{ClientMemory: clientMemory}})
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// numberedLines returns n inline commands, each with its number in place of %d.
func numberedLines(format string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format+"\r\n", i)
	}
	return lines.String()
}

func TestClientsTogetherHoldNoMoreThanTheLimit(t *testing.T) {
	long := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		input string
		reads bool
	}{
		"unread replies":      {input: strings.Repeat("GET large\r\n", 30)},
		"one unread reply":    {input: "MGET" + strings.Repeat(" large", 10) + "\r\n"},
		"unread list of keys": {input: strings.Repeat("KEYS *\r\n", 10)},
		"unfinished request":  {input: "*1\r\n$2000000\r\n" + strings.Repeat(long, 1000)},
		"many arguments":      {input: "*99999\r\n" + strings.Repeat("$0\r\n\r\n", 30_000)},
		"queued values":       {input: "MULTI\r\n" + numberedLines("SET %d "+long, 1000), reads: true},
		"queued commands":     {input: "MULTI\r\n" + strings.Repeat("PING\r\n", 15_000), reads: true},
		"watched keys":        {input: numberedLines("WATCH %d", 5000), reads: true},
		"tracked keys":        {input: "HELLO 3\r\nCLIENT TRACKING ON\r\n" + numberedLines("GET %d", 3000), reads: true},
		"unread pushes":       {input: "HELLO 3\r\nCLIENT TRACKING ON BCAST\r\n"},
		"idle buffers":        {input: "*2\r\n$4\r\nECHO\r\n$200000\r\n" + strings.Repeat(long, 200) + "\r\n", reads: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startWithLittleMemory(t)
				good := f.dial()
				write := func() {
					for i := range 400 {
						require.Equal(t, "+OK", good.do(fmt.Sprint("SET ", long, i, " v")))
					}
				}
				write()
				good.call("SET", "large", strings.Repeat(long, 100))
				input := []byte(c.input)
				before := liveHeap()

				var greedy []*testClient
				for range 20 {
					p := f.dial()
					greedy = append(greedy, p)
					if c.reads {
						go func() { _, _ = io.Copy(io.Discard, p) }()
					}
					go func() { _, _ = p.Write(input) }() // it may be dropped
					synctest.Wait()
				}
				write()
				assert.Len(t, good.do("GET large"), 100_001)
				const storeGrowth = 2 << 20 // its memtables and its files, which are in memory
				assert.Less(t, liveHeap()-before, usableMemory+storeGrowth)
				assert.LessOrEqual(t, good.info("mem_clients_normal"), usableMemory)

				for _, p := range append(greedy, good) {
					p.Close()
				}
				synctest.Wait()
				assert.Equal(t, startWithLittleMemory(t).dial().info("mem_clients_normal"), f.dial().info("mem_clients_normal"), "memory has not been given back")
			})
		})
	}
}

func TestTheClientThatHoldsTheMostIsDroppedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWithLittleMemory(t)
		queue := func(kibibytes int) *testClient {
			p := f.dial()
			p.expect("MULTI => +OK" + strings.Repeat("\nSET k "+strings.Repeat("v", 10<<10)+" => +QUEUED", kibibytes/10))
			return p
		}
		older, largest, newer := queue(1200), queue(2000), queue(1500)
		assert.Equal(t, "closed", largest.read())
		older.expect("EXEC => *120 +OK...")
		newer.expect("EXEC => *150 +OK...")
		assert.Equal(t, 1, newer.info("evicted_clients"))
		assert.Less(t, newer.info("mem_clients_normal"), 200<<10)
	})
}

func TestARequestThatCannotFitIsRefusedAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWithLittleMemory(t)
		assert.Contains(t, f.dial().do("*1\r\n$3000000"), "the limit is 2796202 bytes")

		p, value := f.dial(), strings.Repeat("v", 2<<20)
		require.Equal(t, "+OK", p.call("SET", "k", value))
		require.Equal(t, "$"+value, p.do("GET k"))
		p.expect("MULTI => +OK\n SET a 1 => +QUEUED")
		assert.Regexp(t, "^-OOM ", p.call("SET", "b", value))
		p.expect("EXEC => -EXECABORT...")
		assert.Regexp(t, "^-OOM ", p.call(slices.Concat([]string{"WATCH"}, strings.Fields(numbered("k", 20_000)))...))
		p.expect("MULTI => +OK\n SET a 1 => +QUEUED\n EXEC => *-1")

		// Another client now holds nearly as much as the value's size.
		other := f.dial()
		other.expect("MULTI => +OK" + strings.Repeat("\nECHO "+value[:10<<10]+" => +QUEUED", 198))
		p.expect(`
			GET k => -OOM the request does not fit in the memory that the server has for its clients
			GETDEL k => -OOM...
			MULTI => +OK
			SET a 1 => +QUEUED
			GET k => +QUEUED
			EXEC => -EXECABORT...
			EXISTS a b => :0
			STRLEN k => :2097152`)
		go func() { _, _ = io.WriteString(p, "*2\r\n$4\r\nECHO\r\n$2097152\r\n"+value) }() // it is cut short
		assert.Regexp(t, "^-OOM .* closed$", p.read()+" "+p.read())
		other.expect("DISCARD => +OK")
	})
}

func TestClientsThatReadGetRepliesOfManyTimesTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, value := startWithLittleMemory(t), strings.Repeat("v", 50<<10)
		f.dial().call("SET", "k", value)
		clients := []*testClient{f.dial(), f.dial(), f.dial(), f.dial()}
		for _, p := range clients {
			p.send(slices.Repeat([]string{"GET k"}, 100)...)
		}
		for range 100 {
			synctest.Wait()
			for _, p := range clients {
				require.Equal(t, "$"+value, p.read())
			}
		}
	})
}
