package crash

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

// A failure is one way in which a disk can fail.
type failure struct {
	name   string
	err    error
	starts func(vfs.Op) bool // selects the calls at which the failure can begin
	lasts  func(vfs.Op) bool // selects the calls that fail after it has begun
}

var errDiskFull = fmt.Errorf("%w: %w", io.ErrShortWrite, syscall.ENOSPC)

func anyCall(vfs.Op) bool    { return true }
func noCall(vfs.Op) bool     { return false }
func isWrite(op vfs.Op) bool { return op == vfs.OpWrite }

func needsSpace(op vfs.Op) bool {
	return op == vfs.OpWrite || op == vfs.OpCreate || op == vfs.OpMkdir || op == vfs.OpLink || op == vfs.OpRename
}

func needsDescriptor(op vfs.Op) bool {
	return op == vfs.OpOpen || op == vfs.OpCreate || op == vfs.OpList || op == vfs.OpSyncDir || op == vfs.OpLock
}

// notFileSync leaves out the calls after whose failure the store must stop, whatever the error.
func notFileSync(op vfs.Op) bool { return op != vfs.OpSync }
func changesName(op vfs.Op) bool { return op == vfs.OpRename || op == vfs.OpRemove }

// temporaryFailures are those after which the store must always resume by itself.
var temporaryFailures = []failure{
	{"no descriptors in the process", syscall.EMFILE, needsDescriptor, needsDescriptor},
	{"no descriptor in the system once", syscall.ENFILE, needsDescriptor, noCall},
	{"no memory", syscall.ENOMEM, notFileSync, notFileSync},
	{"no memory once", syscall.ENOMEM, notFileSync, noCall},
	{"a full quota", syscall.EDQUOT, needsSpace, needsSpace},
	{"a scanner that holds a file", fs.ErrPermission, changesName, changesName},
}

var failures = []failure{
	{"one I/O error", syscall.EIO, anyCall, noCall},
	{"permanent I/O errors", syscall.EIO, anyCall, anyCall},
	{"one short write", io.ErrShortWrite, isWrite, noCall},
	{"no space once", syscall.ENOSPC, changesDisk, noCall},
	{"a full disk", errDiskFull, changesDisk, needsSpace},
}

// A fault injects a failure that begins at one call of a run. A nil fault injects
// nothing.
type fault struct {
	failure
	at int // the number of eligible calls that succeed before the failure begins

	mu            sync.Mutex // guards the fields below
	passed        int
	first         vfs.Call
	refused       int
	suspended     bool
	readFailed    bool
	temporary     bool
	mayStopWrites bool // the log or the manifest may not be on disk, so the store may refuse writes
}

// busyLoop is a number of failed calls that a run reaches only if the store retries
// without pausing.
const busyLoop = 100_000

func (f *fault) intercept(call vfs.Call) error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.suspended, f.refused > 0 && !f.lasts(call.Op), f.refused == 0 && !f.starts(call.Op):
		return nil
	case f.passed < f.at:
		f.passed++
		return nil
	case f.refused == 0:
		f.first = call
	case f.refused > busyLoop:
		panic(fmt.Sprint("busy loop at ", call, " after ", f.name, " at ", f.first))
	}
	f.refused++
	f.readFailed = f.readFailed || !changesDisk(call.Op)
	f.mayStopWrites = f.mayStopWrites || call.Op == vfs.OpSyncDir ||
		call.Op == vfs.OpSync && !strings.HasSuffix(call.Path, ".table") && !strings.HasSuffix(call.Path, ".values") ||
		call.Op == vfs.OpRename && !errors.Is(f.err, syscall.ENOSPC)
	f.mayStopWrites = f.mayStopWrites && !f.temporary
	return f.err
}

func (f *fault) failedCalls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.refused
}

func (f *fault) hasTriggered() bool { return f != nil && f.failedCalls() > 0 }

// suspend stops injecting the failure until resume is called.
func (f *fault) suspend() (resume func()) {
	if f == nil {
		return func() {}
	}
	swap := func(suspended bool) (was bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		was, f.suspended = f.suspended, suspended
		return was
	}
	was := swap(true)
	return func() { swap(was) }
}

// ignoreInjected returns nil if err reports the injected failure. Otherwise it returns
// err.
func (f *fault) ignoreInjected(err error) error {
	if f.hasTriggered() && reportsOnly(err, f.err) {
		return nil
	}
	return err
}

// reportsOnly reports whether err has this cause, and tells of no damage or wrong answer beside it.
func reportsOnly(err, cause error) bool {
	return errors.Is(err, cause) && !errors.Is(err, siftdb.ErrCorrupt) && !errors.Is(err, errWrongAnswer)
}

// checkReadError turns a read's error into errWrongAnswer unless the disk has failed a
// read. Reads must keep working when only writes fail.
func (f *fault) checkReadError(err error) error {
	if f == nil || err == nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readFailed {
		return err
	}
	return fmt.Errorf("%w: a read failed although the disk failed only writes: %w", errWrongAnswer, err)
}

func TestEveryCallCanFailWithoutLossOrWrongAnswer(t *testing.T) {
	runs := 0
	forSeeds(t, 1, func(t *testing.T, seed uint64) {
		for i, kind := range slices.Concat(failures, temporaryFailures) {
			seed := 100*seed + uint64(i) // each kind of failure meets another workload
			for n := 0; ; n += *stride * testsize.Pick(3, 1) {
				f := &fault{failure: kind, at: n, temporary: i >= len(failures)}
				require.NoError(t, runWithFault(t, seed, f), "%s at call %d, %v", kind.name, n, f.first)
				if !f.hasTriggered() {
					break
				}
				runs++
			}
		}
	})
	t.Logf("%d runs with a failing call", runs)
}

// runWithFault kills and restarts the workload twice, so that the fault can also begin
// during recovery. At the end the fault is removed, and the store must work again.
func runWithFault(t *testing.T, seed uint64, f *fault) error {
	var crashes []crash
	err := inFakeTime(t, func() error {
		start, disk, past := time.Now(), newDisk(seed), emptyStore()
		for run := range uint64(3) { // Each run uses another durability level.
			w := newWorkload(4*seed+run, disk, past)
			w.fault, w.uses = f, features{ingestion: true, rekey: true}
			disk.Intercept(f.intercept)
			capture := func(when vfs.Op) {
				crashes = append(crashes, w.crashNow(disk, vfs.Call{Op: when}, time.Since(start)))
			}
			err := w.run(7)
			capture("the fault is removed")
			killed := crashes[len(crashes)-1]
			if err == nil && f.hasTriggered() {
				err = w.checkResumes(capture)
				return errors.Join(err, w.close())
			}
			disk.Intercept(nil)
			if err := errors.Join(err, w.close()); err != nil {
				return err
			}
			disk, past, crashes = killed.disk, killed.guarantee, nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	c := newCrashTest(t, seed<<32+uint64(f.at), new(crashTotals))
	c.depth = len(recrashOneIn) - 1
	for _, crash := range crashes {
		if err := c.recoverFrom(crash); err != nil {
			return fmt.Errorf("crash before %s: %w", crash.before.Op, err)
		}
	}
	return nil
}

// retryWait is much longer than the longest pause between the store's retries.
const retryWait = 5 * time.Second

// checkResumes lets the fault continue for a while, removes it, and checks that writes
// work again. After a failed sync the store may have to be reopened first. After any
// other failure it must resume by itself.
func (w *workload) checkResumes(capture func(vfs.Op)) error {
	before := w.fault.failedCalls()
	time.Sleep(retryWait + 1)
	if retries := w.fault.failedCalls() - before; retries > 200 {
		return fmt.Errorf("%d calls failed while the store was idle for %v", retries, retryWait)
	}
	w.fault.suspend()
	time.Sleep(retryWait + 1)

	if w.db != nil && w.db.Err() != nil {
		if err := w.db.Err(); !w.fault.mayStopWrites || !errors.Is(err, siftdb.ErrFailed) {
			return fmt.Errorf("still failing after the fault was removed: %w", err)
		}
		if err := w.writeOne(); !errors.Is(err, siftdb.ErrFailed) {
			return fmt.Errorf("%w: a write after a failed sync gives %w", errWrongAnswer, err)
		}
		if err := w.fault.ignoreInjected(w.close()); err != nil {
			return err
		}
	}
	w.fault = nil
	if w.db == nil {
		if err := w.open(); err != nil {
			return fmt.Errorf("reopen: %w", err)
		}
	}
	if err := errors.Join(w.writeOne(), w.sync(), w.read()); err != nil {
		return fmt.Errorf("after the fault was removed: %w", err)
	}
	capture("the last flush")
	return w.db.Flush()
}
