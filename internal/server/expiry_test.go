package server

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAKeyWhoseExpiryIsBeingExtendedIsNeverSeenMissing(t *testing.T) {
	for read, want := range map[string]string{
		"GET lock":    "$mine",
		"EXISTS lock": ":1",
		"KEYS *":      "*2 $lock $plain",
		"DBSIZE":      ":2",
		"GET brief":   "$-1",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, Config{})
			writer, reader := f.dial(), f.dial()
			writer.expect("SET lock mine EX 1 => +OK\n SET brief v EX 1 => +OK\n SET plain v EX 60 => +OK")
			release, _ := f.blockSyncs()
			writer.send("SET lock mine IFEQ mine EX 60")
			time.Sleep(2 * time.Second)

			// Only a read of a key that has expired since the write began waits for it.
			reader.expect("GET plain => $v\n TTL plain => :58\n SCAN 0 MATCH p* => *2 $0 *1 $plain")
			reader.send(read)
			reply := reader.readAsync()
			synctest.Wait()
			release()
			assert.Equal(t, "+OK", writer.read())
			assert.Equal(t, want, <-reply, read)
		})
	}
}

func TestATransactionThatScansSeesOneStateThoughAKeyExpiresDuringACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{})
		writer, reader := f.dial(), f.dial()
		writer.expect("SET a old => +OK\n SET b v EX 1 => +OK")
		reader.expect("MULTI => +OK\n GET a => +QUEUED\n SCAN 0 => +QUEUED\n GET a => +QUEUED")
		release, _ := f.blockSyncs()
		writer.send("SET a new")
		time.Sleep(2 * time.Second)
		reader.send("EXEC")
		synctest.Wait()
		release()
		assert.Equal(t, "*3 $new *2 $0 *1 $a $new", reader.read())
	})
}

func TestAScanNeitherMissesNorRevivesAKeyThatExpiresDuringACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{})
		writer, reader := f.dial(), f.dial()
		writer.expect("SET a v => +OK\n SET b v EX 1 => +OK\n SET c v EX 1 => +OK")
		release, _ := f.blockSyncs()
		writer.send("PERSIST b")
		time.Sleep(2 * time.Second)
		reader.send("SCAN 0")
		synctest.Wait()
		release()
		assert.Equal(t, "*2 $0 *2 $a $b", reader.read(), "a page that ended at b would let keys that expire in order hold the scan up")
	})
}
