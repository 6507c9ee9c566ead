package crash

import (
	"context"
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
	w.change(func() { w.mirror.ingested = true })
	err := w.commit(edits, siftdb.Synced, func() error {
		return w.db.Ingest(context.Background(), func(in *siftdb.Ingestion) error { return applyAll(in, edits) })
	})
	if err != nil {
		return err
	}
	w.coverage.Reach(harness.Ingestion)
	if m := w.mirror; m.state != nil {
		if err := m.catchUp(w.db, func(mirror) {}); !m.metIngestion(err) {
			return fmt.Errorf("%w: the watcher has not met the ingestion: %w", errWrongAnswer, err)
		}
	}
	return w.updateMirror(w.db)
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
