package server

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewConnectionsAreRefusedRatherThanOldOnesDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWithLittleMemory(t)
		first := f.dial()
		first.expect("PING => +PONG")
		var last string
		for range 200 {
			p := f.dial()
			go func() { _, _ = io.WriteString(p, "PING\r\n") }() // it may be refused
			last = p.read()
		}
		assert.Equal(t, "-ERR max number of clients reached", last)
		assert.Equal(t, "+OK", first.call("SET", "k", strings.Repeat("v", 200<<10)))
		assert.Zero(t, first.info("evicted_clients"))
	})
}

func TestLongPipelinesOfSmallRequestsCostNoClientItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests = 2000
		f := startWithLittleMemory(t)
		pipeline := []byte(strings.Repeat("SET k "+strings.Repeat("v", 300)+"\r\n", requests))
		var clients []*testClient
		for range 30 {
			p := f.dial()
			clients = append(clients, p)
			go func() { _, _ = p.Write(pipeline) }() // the replies show a failure
		}
		synctest.Wait()
		for _, p := range clients {
			for range requests {
				require.Equal(t, "+OK", p.read())
			}
		}
	})
}
