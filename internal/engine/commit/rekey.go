package commit

import (
	"cmp"
	"context"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// ChangeKey makes key that of the manifest, of the logs that it lists, and of every file that is begun afterwards.
//
// Like an ingestion, it takes effect between two logs, by one manifest. The history and the mark follow. A crash may
// leave them with the earlier key. The mark then counts as missing, and the history is read from layout.NextHistory.
func (p *Pipeline) ChangeKey(ctx context.Context, key *crypt.Key) error {
	if err := p.flushAhead(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkWritable(); err != nil {
		return err
	}
	if !p.tree.Folder.Keys.Current().Equal(key) {
		if err := p.restart(ctx, new(Ingestion), key); err != nil {
			return err
		}
	}
	if err := p.tree.SyncManifest(); err != nil {
		return err
	}
	p.marker.write()
	if err := cmp.Or(p.tree.SaveHistory(p.tree.Current().History()), manifest.Sync(p.tree.Folder)); err != nil {
		return p.tree.RecordFailure(err)
	}
	_ = p.tree.Folder.FS.Remove(p.tree.Folder.Path(layout.NextHistory)) // or else the next Open does
	return nil
}
