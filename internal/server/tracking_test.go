package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func (f *fixture) dialTracking(options string) *testClient {
	p := f.dial()
	p.do("HELLO 3")
	p.expect("CLIENT TRACKING ON " + options + " => +OK")
	return p
}

// invalidated returns the keys of the invalidations that have arrived. An
// invalidation of all keys appears as "_".
func (p *testClient) invalidated() string {
	var keys []string
	for p.send("PING"); ; {
		key, isPush := strings.CutPrefix(p.read(), ">2 $invalidate ")
		if !isPush {
			return strings.Join(keys, " ")
		}
		keys = append(keys, strings.TrimPrefix(key, "*1 $"))
	}
}

func TestTrackingModes(t *testing.T) {
	for _, c := range []struct{ options, reads, want string }{
		{"", "GET a1;BF.EXISTS f x", "a1 f"},
		{"", "MULTI;MGET a2 b;EXEC", "a2 b"},
		{"", "MULTI;GET b;SET other 1;EXEC", "b"},
		{"", "GET a1;CLIENT TRACKING OFF", ""},
		{"OPTIN", "GET a1;CLIENT CACHING YES;GET a2;GET b", "a2"},
		{"OPTIN", "CLIENT CACHING YES;MULTI;PTTL a1;GET a2;EXEC;GET b", "a1 a2"},
		{"OPTOUT", "GET a1;CLIENT CACHING NO;GET a2;GET b", "a1 b"},
		{"BCAST", "GET b", "a1 a2 b f a1"},
		{"BCAST PREFIX a PREFIX f", "GET b", "a1 a2 f a1"},
		{"NOLOOP", "MULTI;SET b 0;GET b;EXEC", "b"},
	} {
		f := start(t, Config{})
		p := f.dialTracking(c.options)
		for read := range strings.SplitSeq(c.reads, ";") {
			p.do(read)
		}
		assert.Empty(t, p.invalidated())
		f.dial().expect("MSET a1 1 a2 2 b 3 => +OK\n BF.ADD f x => :1\n BF.ADD f x => :0\n DEL a1 => :1")
		assert.Equal(t, c.want, p.invalidated(), c)
	}
}

func TestExpiryAndFlushInvalidate(t *testing.T) {
	for _, options := range []string{"", "BCAST"} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, Config{})
			f.dial().expect("SETEX s 1 v => +OK\n BF.ADD f a => :1\n EXPIRE f 2 => :1")
			p := f.dialTracking(options)
			p.expect("GET s => $v\n BF.CARD f => :1\n GET none => _")
			time.Sleep(3 * time.Second)
			assert.Equal(t, "s f", p.invalidated())
			f.dial().do("FLUSHALL")
			assert.Equal(t, "_", p.invalidated())
			assert.Zero(t, p.info("tracking_total_keys"))
		})
	}
}

func TestTrackingMakesRoomByInvalidating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Limits: Limits{TrackedKeys: 10}})
		p, observer := f.dialTracking(""), f.dial()
		p.do("MGET " + numbered("k", 25))
		synctest.Wait()
		assert.Len(t, strings.Fields(p.invalidated()), 15)
		assert.Equal(t, 10, observer.info("tracking_total_keys"))
		p.Close()
		synctest.Wait()
		assert.Zero(t, observer.info("tracking_total_keys")+observer.info("tracking_clients"))
	})
}

func TestTrackingIsRefusedWhereItCouldNotInvalidate(t *testing.T) {
	f := start(t, Config{})
	f.dial().expect("CLIENT TRACKING ON => -ERR client tracking needs RESP3...")
	f.dialTracking("").expect("HELLO 2 => -ERR client tracking needs RESP3...\n CLIENT TRACKING ON REDIRECT 1 => -ERR REDIRECT is not...")
}

func TestNoInvalidationFollowsAReturnToRESP2(t *testing.T) {
	for _, leave := range [][]string{{"RESET"}, {"CLIENT TRACKING OFF", "HELLO 2"}} {
		p := start(t, Config{}).dialTracking("BCAST")
		p.pipeline(append([]string{"SET k v", "DBSIZE"}, leave...)...) // the write commits before DBSIZE runs
		p.expect("PING => +PONG")
	}
}

// A client that reads again only after an invalidation must end up with the
// last value.
func TestACacheIsNeverLeftStale(t *testing.T) {
	const writes = 1000
	f := start(t, Config{})
	var reading sync.WaitGroup
	for range 4 {
		p := f.dialTracking("")
		reading.Go(func() {
			for {
				value := p.do("GET n")
				if value == fmt.Sprint("$", writes) || !assert.Regexp(t, `^[$_]`, value, "an invalidation arrived before the reply that it invalidates") {
					return
				}
				if !assert.Equal(t, ">2 $invalidate *1 $n", p.read()) {
					return
				}
			}
		})
	}
	for p, i := f.dial(), 0; i < writes; i++ {
		p.do("INCR n")
	}
	reading.Wait()
}
