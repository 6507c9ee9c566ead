package crash

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing/synctest"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// ingest commits enough edits that they often take several runs.
func (w *workload) ingest() error {
	edits := w.edits(24)
	err := w.commit(edits, siftdb.Synced, func() error {
		return w.db.Ingest(context.Background(), func(in *siftdb.Ingestion) error { return applyAll(in, edits) })
	})
	if err != nil || !w.now().observers.active {
		return err
	}
	// The watcher must be told, and then starts again from here.
	if err := w.now().observers.mirror.catchUp(w.db, func(mirror) {}); !metIngestion(err) {
		return errors.Join(err, errors.New("the watcher has not met the ingestion"))
	}
	restarted := mirror{w.visible(), w.db.Position()}
	w.change(func() { w.observers.mirror = restarted })
	return nil
}

// metIngestion tells that cause of ErrChangesGone from a gap in the logs.
func metIngestion(err error) bool {
	return errors.Is(err, siftdb.ErrChangesGone) && strings.Contains(err.Error(), "ingestion")
}

// checkNoStrayFile requires a store that has just been opened to use each table and value file in its folder.
func checkNoStrayFile(disk vfs.FS, db *siftdb.DB) error {
	synctest.Wait()
	stats := db.Stats()
	unused := -harness.TableCount(stats) - stats.ValueFiles.Files
	names, err := disk.List(storeDir)
	for _, name := range names {
		if strings.HasSuffix(name, ".table") || strings.HasSuffix(name, ".values") {
			unused++
		}
	}
	if unused != 0 {
		return fmt.Errorf("%d stray files among %v", unused, names)
	}
	return err
}
