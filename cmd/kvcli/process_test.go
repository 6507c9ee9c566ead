//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

// process returns a command that runs kvcli on the store in dir. TestMain has put kvcli on the PATH.
func process(t *testing.T, dir string, args ...string) (cmd *exec.Cmd, stderr *bytes.Buffer) {
	cmd, stderr = exec.CommandContext(t.Context(), "kvcli", args...), new(bytes.Buffer)
	cmd.Env = append(os.Environ(), "KVCLI_DB="+dir, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = stderr
	return cmd, stderr
}

func TestAClosedPipeEndsQuietly(t *testing.T) {
	dir := t.TempDir()
	put, _ := process(t, dir, "put", "key", "value")
	require.NoError(t, put.Run())
	for _, args := range [][]string{{"scan"}, {"export"}, {"get", "key"}, {"stats"}} {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, reader.Close())
		cmd, stderr := process(t, dir, args...)
		cmd.Stdout = writer
		assert.NoError(t, cmd.Run(), args)
		assert.Empty(t, stderr.String(), args)
		require.NoError(t, writer.Close())
	}
}

func TestAnInterruptedImportLeavesTheRowsThatItReports(t *testing.T) {
	dir := t.TempDir()
	cmd, stderr := process(t, dir, "import", "-")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	// These rows do not fit in a pipe's buffer, so kvcli has begun to import by the time they are written.
	rows := bufio.NewWriter(stdin)
	for i := range 20_000 {
		fmt.Fprintf(rows, "key-%06d\t%0100d\n", i, i)
	}
	fmt.Fprint(rows, "unfinished\tva")
	require.NoError(t, rows.Flush())
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())

	db, err := siftdb.Open(dir, nil)
	require.NoError(t, err)
	defer db.Close()
	var stored int64
	require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
		require.Equal(t, fmt.Sprintf("key-%06d %0100[1]d", stored), string(key)+" "+string(value))
		stored++
		return nil
	}))
	assert.Positive(t, stored)
	assert.Equal(t, "kvcli: standard input: interrupted ("+humanize.Comma(stored)+" rows stored)\n", stderr.String())
}

func TestALockErrorNamesTheProcessThatHoldsTheLock(t *testing.T) {
	dir := t.TempDir()
	db, err := siftdb.Open(dir, nil)
	require.NoError(t, err)
	defer db.Close()
	cmd, stderr := process(t, dir, "put", "key", "value", "--lock-wait", "10ms")
	require.Error(t, cmd.Run())
	assert.Equal(t, exitError, cmd.ProcessState.ExitCode())
	assert.Contains(t, stderr.String(), dir+" is locked by ")
	if runtime.GOOS == "linux" {
		assert.Contains(t, stderr.String(), fmt.Sprintf("process %d ", os.Getpid()))
	}
}

func TestConcurrentPutsFromManyProcessesAllSucceed(t *testing.T) {
	dir := t.TempDir()
	var running []*exec.Cmd
	for i := range 8 {
		cmd, _ := process(t, dir, "put", fmt.Sprint(i), "value", "--lock-wait", "1m")
		require.NoError(t, cmd.Start())
		running = append(running, cmd)
	}
	for _, cmd := range running {
		assert.NoError(t, cmd.Wait(), cmd.Stderr)
	}
	count, _ := process(t, dir, "scan", "--count")
	out, err := count.Output()
	require.NoError(t, err)
	assert.Equal(t, "8\n", string(out))
}

func TestEachStoreFlagChangesOnlyItsOwnSetting(t *testing.T) {
	dir := t.TempDir()
	for _, flag := range []string{"--filter-kind=ribbon", "--prefix-rule=through:/:2", "--uniform", "--bits-per-key=14", "--compression=zstd", "--no-filter", "--uniform=true"} {
		cmd, stderr := process(t, dir, "put", "key", "value", flag)
		require.NoError(t, cmd.Run(), stderr)
	}
	state, _, err := manifest.Load(layout.Folder{FS: vfs.OS(), Dir: dir})
	require.NoError(t, err)
	assert.Equal(t, manifest.Settings{
		Compression: page.Zstd, BitsPerKey: 14, Uniform: true, PrefixRule: keys.Rule{Kind: keys.Through, Separator: '/', N: 2},
		Ribbon: true,
	}, state.Settings)
}
