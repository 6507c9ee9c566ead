package server

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

// setScattered returns a command that gives a key 1,000 bytes that hardly compress.
func setScattered(i int) (key, command string) {
	random := rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)})
	value := make([]byte, 500)
	_, _ = random.Read(value) // it never fails
	key = fmt.Sprintf("%x", value[:8])
	return key, fmt.Sprintf("SET %s %x", key, value)
}

func TestOnAFullDiskOnlyRequestsThatAddDataFailAndWritesResume(t *testing.T) {
	refused := "-ERR " + cluster.ErrDiskFull.Error()
	for _, filler := range []string{"the server", "another program"} {
		t.Run(filler, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := smalldisk.New(vfs.NewMem(), 12<<20)
				p := startOn(t, disk, Config{}).dial()
				var keys []string
				// set reports whether a new key was accepted. It shares a commit with the deletion of the oldest, if that is asked for.
				next := 0
				set := func(deleteOldest bool) bool {
					key, command := setScattered(next)
					next++
					if deleteOldest {
						p.send(command, "DEL "+keys[0])
					} else {
						p.send(command)
					}
					reply := p.read()
					require.Contains(t, []string{"+OK", refused}, reply)
					if deleteOldest {
						require.Equal(t, ":1", p.read())
						keys = keys[1:]
					}
					if reply == "+OK" {
						keys = append(keys, key)
					}
					return reply == "+OK"
				}
				for set(false) {
					if len(keys) == 9000 && filler == "another program" {
						time.Sleep(time.Minute)
						disk.TakeTheRest()
					}
				}
				for range 100 {
					set(true)
				}
				for _, key := range keys[:2000] {
					require.Equal(t, ":1", p.do("UNLINK "+key))
				}
				keys = keys[2000:]
				time.Sleep(time.Minute)
				for range 500 {
					require.True(t, set(false))
				}
				assert.Equal(t, fmt.Sprint(":", len(keys)), p.do("DBSIZE"))
			})
		})
	}
}
