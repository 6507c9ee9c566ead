package server

import (
	"bytes"
	"encoding/hex"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
)

func startLogging(t *testing.T, config Config) (*fixture, *bytes.Buffer) {
	log := new(bytes.Buffer)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	return start(t, config), log
}

func TestFailedLoginsAreLoggedAtABoundedRateAndWithoutSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log := startLogging(t, mustLoadUsers(t, "secret", ""))
		f.dial().expect(strings.Repeat("AUTH secret2 => -WRONGPASS...\n", 100))
		time.Sleep(10 * time.Second)
		f.dial().expect("HELLO 3 AUTH secret default => -WRONGPASS...\n AUTH secret => +OK")
		assert.Regexp(t, `\A.*WARN msg="a login failed" user=default address=pipe skipped=0\n.*user=\(unknown\) address=pipe skipped=99\n\z`, log.String())
		assert.NotContains(t, log.String(), "secret")
	})
}

func TestAReadThatMeetsDamageIsLoggedAtABoundedRate(t *testing.T) {
	for _, script := range []string{
		"GET k => -ERR...",
		"APPEND k v => -ERR...",
		"MULTI => +OK\n GET k => +QUEUED\n EXEC => *1 -ERR...",
		"MULTI => +OK\n APPEND k v => +QUEUED\n EXEC => -EXECABORT...",
		"BF.EXISTS filter a => -ERR...",
	} {
		synctest.Test(t, func(t *testing.T) {
			f, log := startLogging(t, Config{})
			require.NoError(t, f.db.Put([]byte("k"), []byte("v")))
			require.NoError(t, f.db.Flush())
			f.damageTables()
			require.NoError(t, f.db.Put([]byte(diskbloom.HeaderPrefix+"filter"), []byte("not a header")))
			f.dial().expect(strings.Repeat(script+"\n", 10))
			assert.Regexp(t, `\A.*WARN msg="a read has met damage.* error=.*\n\z`, log.String(), script)
		})
	}
}

func TestAClientThatIsDroppedForUnreadPushesIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log := startLogging(t, Config{Limits: Limits{UnreadBytes: 1 << 10}})
		f.dialTracking("BCAST")
		f.dial().expect(strings.Repeat("SET k v => +OK\n", 100))
		synctest.Wait()
		assert.Regexp(t, `\A.*WARN msg="dropped a client" error="too many push messages are unread" address=pipe skipped=0\n\z`, log.String())
	})
}

func TestTheLogOfAnEncryptedServerShowsNoKeys(t *testing.T) {
	key, err := crypt.NewKey(make([]byte, crypt.KeyBytes))
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		log := new(bytes.Buffer)
		logger := crypt.Redact(slog.New(slog.NewTextHandler(log, nil)), crypt.NewRing(key))
		f := start(t, Config{Logger: logger})
		require.NoError(t, f.db.Put([]byte("private"), []byte("v")))
		require.NoError(t, f.db.Flush())
		f.damageTables()
		f.dial().expect("GET private => -ERR...")
		assert.Contains(t, log.String(), "a read has met damage")
		assert.NotContains(t, log.String(), "private")

		f = start(t, Config{})
		require.NoError(t, f.db.Put([]byte(diskbloom.HeaderPrefix+"private"), []byte("not a header")))
		logger.Warn("cannot load the filters", "error", new(diskbloom.GarbageCollector).Load(f.db))
		assert.Contains(t, log.String(), diskbloom.ErrDamaged.Error())
		assert.NotContains(t, log.String(), hex.EncodeToString([]byte("private")))
	})
}

// damageTables overwrites the start of each table's first block.
func (f *fixture) damageTables() {
	names, err := f.fs.List("store")
	require.NoError(f.t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".table") {
			table, err := f.fs.OpenWrite("store/" + name)
			require.NoError(f.t, err)
			_, err = table.WriteAt([]byte("damage"), 0)
			require.NoError(f.t, err)
			require.NoError(f.t, table.Close())
		}
	}
}
