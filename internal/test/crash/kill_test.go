package crash

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// childStoreEnv names an environment variable. If it is set, the test program runs no
// tests, and instead writes to the store in that folder until it is killed.
const childStoreEnv = "SIFTDB_TEST_CHILD_STORE"

func TestMain(m *testing.M) {
	harness.AllowTinyMemoryLimits()
	if dir := os.Getenv(childStoreEnv); dir != "" {
		log.Fatal(writeUntilKilled(dir, os.Args[1], os.Args[2:]))
	}
	// The tests open and discard thousands of stores while the live heap stays tiny, so
	// the default settings would collect garbage too often.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)
	m.Run()
}

// writeUntilKilled prints each commit once the store has guaranteed that it survives a
// kill. Only the writers of the soak test have more arguments.
func writeUntilKilled(dir, durability string, soakArgs []string) error {
	opts, soak := siftdb.Options{MemtableSize: 8 << 10}, len(soakArgs) > 0
	if soak {
		opts = soakOptions(dir, soakArgs[0])
	}
	if err := opts.Durability.UnmarshalText([]byte(durability)); err != nil {
		return err
	}
	var db *siftdb.DB
	if err := retryWhileFull(func() (err error) { db, err = siftdb.Open(dir, &opts); return err }); err != nil {
		return err
	}
	failed := make(chan error)
	if soak {
		go func() { failed <- useEveryFeature(db, dir) }()
	}
	for c := range counter(counters) {
		go func() {
			n, err := c.reached(db)
			for err == nil {
				if n++; soak {
					time.Sleep(time.Millisecond) // so that the watcher keeps up
				}
				if err = retryWhileFull(func() error { return c.commit(db, n) }); err == nil && opts.Durability == siftdb.Buffered {
					if n%8 > 0 {
						continue
					}
					err = retryWhileFull(db.Sync)
				}
				if err == nil {
					_, err = fmt.Println(int(c), n)
				}
			}
			failed <- err
		}()
	}
	return <-failed
}

func TestKilledProcessLosesNoAcknowledgedWrite(t *testing.T) {
	forSeeds(t, 3, func(t *testing.T, seed uint64) {
		r, dir := rand.New(rand.NewPCG(seed, 3)), t.TempDir()
		var acknowledged progress
		for round := range 10 {
			killAfter(t, dir, siftdb.Durability(seed%3), 1+r.IntN(150), &acknowledged)
			if round%3 != 1 { // Otherwise the next child does the recovery.
				acknowledged = requireAtLeast(t, dir, vfs.OS(), acknowledged)
			}
		}
	})
}

// killAfter starts a child process that writes, and kills it once it has acknowledged
// count commits.
func killAfter(t *testing.T, dir string, durability siftdb.Durability, count int, acknowledged *progress) {
	killWhen(t, dir, []string{durability.String()}, acknowledged, func(int) bool { count--; return count == 0 })
}

// killWhen starts a child process that writes. It asks due, with the child's ID, after each acknowledgement.
func killWhen(t *testing.T, dir string, args []string, acknowledged *progress, due func(pid int) bool) {
	self, err := os.Executable()
	require.NoError(t, err)
	var stderr strings.Builder
	child := exec.CommandContext(t.Context(), self, args...)
	child.Env, child.Stderr = append(os.Environ(), childStoreEnv+"="+dir), &stderr
	pipe, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())

	killed := false
	for lines := bufio.NewReader(pipe); ; {
		var c, n int
		if _, err := fmt.Fscanln(lines, &c, &n); err != nil {
			require.ErrorIs(t, err, io.EOF)
			break
		}
		require.Greater(t, n, acknowledged[c], "the writer resumed from before an acknowledged commit")
		acknowledged[c] = n
		if !killed && due(child.Process.Pid) {
			killed = true
			_, err := siftdb.Open(dir, nil)
			require.ErrorIs(t, err, siftdb.ErrLocked)
			require.NoError(t, child.Process.Kill())
		}
	}
	require.Error(t, child.Wait())
	require.Empty(t, stderr.String())
	require.True(t, killed, "the writer ended by itself")
}
