//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

func output(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd, stderr := process(t, dir, args...)
	out, err := cmd.Output()
	require.NoError(t, err, stderr)
	return string(out)
}

func openWriter(t *testing.T, dir string) *siftdb.DB {
	db, err := siftdb.Open(dir, &siftdb.Options{KeepChanges: 1 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // the test may have closed it
	return db
}

func TestEachCommandThatOnlyReadsWorksBesideAWriter(t *testing.T) {
	dir := t.TempDir()
	db := openWriter(t, dir)
	require.NoError(t, errors.Join(db.Put([]byte("a"), []byte("1")), db.Flush(), db.Bucket("b").Put([]byte("k"), nil)))
	for command, want := range map[string]string{
		"get a": "1", "scan": "a\t1", "export": `"key":"a"`, "buckets": "b", "stats": "About 2 keys", "explain a": "L", "verify": "No damage",
		"backup " + filepath.Join(t.TempDir(), "a"): "Backed up", "backup --update " + filepath.Join(t.TempDir(), "b"): db.Position().String(),
	} {
		assert.Contains(t, output(t, dir, strings.Fields(command)...), want, command)
	}
}

func TestAStoreWithMoreTablesThanDescriptorsIsReadUnderItsLock(t *testing.T) {
	dir := t.TempDir()
	db := openWriter(t, dir)
	require.NoError(t, errors.Join(db.Put([]byte("a"), make([]byte, 5000)), db.Flush()))
	cmd, stderr := process(t, dir, "scan", "--keys", "--max-open-files", "1", "--lock-wait", "0")
	require.Error(t, cmd.Run())
	assert.Regexp(t, "is locked by .*allow more open files", stderr.String())
	require.NoError(t, db.Close())
	assert.Equal(t, "a\n", output(t, dir, "scan", "--keys", "--max-open-files", "1"))
}

func TestAnExportCanBePipedIntoItsOwnStore(t *testing.T) {
	dir := t.TempDir()
	db := openWriter(t, dir)
	loader := db.NewLoader()
	for i := range 20_000 {
		require.NoError(t, loader.Put(fmt.Append(nil, i), make([]byte, 20)))
	}
	require.NoError(t, errors.Join(loader.Close(), db.Close()))
	export, _ := process(t, dir, "export")
	load, stderr := process(t, dir, "import", "-", "--prefix", "copy/", "--memtable-size", "64KiB")
	var err error
	load.Stdin, err = export.StdoutPipe()
	require.NoError(t, errors.Join(err, export.Start()))
	require.NoError(t, load.Run(), stderr)
	require.NoError(t, export.Wait())
	assert.Equal(t, "40000\n", output(t, dir, "scan", "--count"))
}

// watchLines runs kvcli watch, calls meanwhile, and returns the first lines that it prints.
func watchLines(t *testing.T, dir string, count int, meanwhile func(), flags ...string) (lines []string) {
	cmd, stderr := process(t, dir, append([]string{"watch"}, flags...)...)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, errors.Join(err, cmd.Start()))
	meanwhile()
	for out := bufio.NewScanner(pipe); len(lines) < count && out.Scan(); {
		lines = append(lines, out.Text())
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.Error(t, cmd.Wait())
	require.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode(), stderr)
	return lines
}

func TestWatchPrintsEachChangeAndResumes(t *testing.T) {
	dir := t.TempDir()
	db := openWriter(t, dir)
	var b siftdb.Batch
	require.NoError(t, errors.Join(b.PutUntil([]byte("a\x1b"), []byte{0xff}, time.Unix(1<<32, 0)), b.Delete([]byte("b")), db.Write(&b)))
	first := db.Position().String()
	require.NoError(t, db.Bucket("x").Put([]byte("k"), []byte("v")))
	second := db.Position().String()
	var third string
	lines := watchLines(t, dir, 4, func() {
		require.NoError(t, db.DeleteRange(siftdb.Range{Start: []byte("c")}))
		third = db.Position().String()
	}, "--after", "0")
	assert.Equal(t, []string{
		`{"position":"` + first + `","op":"put","key":"a\u001b","value_base64":"/w==","expires":"2106-02-07T06:28:16Z"}`,
		`{"position":"` + first + `","op":"delete","key":"b"}`,
		`{"position":"` + second + `","op":"put","key_base64":"//9iazp4AAFr","value":"v"}`,
		`{"position":"` + third + `","op":"delete_range","start":"c"}`,
	}, lines)
	assert.Equal(t, []string{
		`{"position":"` + second + `","op":"put","key":"k","value":"v"}`,
		`{"position":"` + third + `","op":"delete_range"}`,
	}, watchLines(t, dir, 2, func() {}, "--after", first, "--bucket", "x"))
	require.NoError(t, db.Bucket("x").DeleteRange(siftdb.Range{End: []byte("m")}))
	assert.Equal(t, []string{`{"position":"` + db.Position().String() + `","op":"delete_range","end":"m"}`},
		watchLines(t, dir, 1, func() {}, "--after", third, "--bucket", "x"))

	require.NoError(t, errors.Join(db.Flush(), db.Close()))
	output(t, dir, "put", "a", "1", "--keep-changes", "0")
	cmd, stderr := process(t, dir, "watch", "--after", first)
	require.Error(t, cmd.Run())
	assert.Contains(t, stderr.String(), "--keep-changes")
}

func TestWatchStartsFromNow(t *testing.T) {
	dir := t.TempDir()
	db := openWriter(t, dir)
	require.NoError(t, db.Put([]byte("before"), nil))
	done := make(chan struct{})
	lines := watchLines(t, dir, 1, func() {
		go func() {
			defer close(done)
			for db.Put([]byte("after"), nil) == nil {
				time.Sleep(time.Millisecond)
			}
		}()
	})
	require.NoError(t, db.Close())
	<-done
	var line struct{ Key string }
	require.NoError(t, json.Unmarshal([]byte(lines[0]), &line))
	assert.Equal(t, "after", line.Key)
}

// scrape starts a server with --metrics, and returns what that port serves.
func scrape(t *testing.T) string {
	cmd, _ := process(t, t.TempDir(), "serve", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0")
	cmd.Stderr = nil
	log, err := cmd.StderrPipe()
	require.NoError(t, errors.Join(err, cmd.Start()))
	var url string
	for lines := bufio.NewScanner(log); url == "" && lines.Scan(); {
		url = regexp.MustCompile(`http://\S+`).FindString(lines.Text())
	}
	response, err := http.Get(url)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close(), cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	return string(body)
}

func TestServeOffersMetrics(t *testing.T) {
	metrics := scrape(t)
	for _, line := range []string{"siftdb_failing 0\n", "go_gc_gogc_percent ", "go_gc_gomemlimit_bytes ", "go_sched_gomaxprocs_threads "} {
		assert.Contains(t, metrics, "\n"+line)
	}
}

func TestMetricsNeedALoopbackAddressUnlessAllowed(t *testing.T) {
	errListened := errors.New("listened")
	for _, test := range []struct {
		address      string
		allow, wants bool
	}{{"127.0.0.1:1", false, true}, {"[::1]:1", false, true}, {":1", false, false}, {"0.0.0.0:1", false, false}, {":1", true, true}} {
		f := serveFlags{metrics: test.address, allowNoPassword: test.allow}
		_, err := f.openMetricsListener(func(string, *net.TCPAddr) (*net.TCPListener, error) { return nil, errListened })
		assert.Equal(t, test.wants, errors.Is(err, errListened), "%+v: %v", test, err)
	}
}
