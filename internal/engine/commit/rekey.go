package commit

import (
	"cmp"
	"context"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/tree"
)

// ChangeKey makes key that of the manifest, of the logs that it lists, and of every file that is begun afterwards.
//
// Like an ingestion, it takes effect between two logs, by one manifest. The history and the mark follow. A crash may
// leave them with the earlier key, and then they count as missing, which also drops the logs that were kept.
func (p *Pipeline) ChangeKey(ctx context.Context, key *crypt.Key) error {
	if err := p.flushAhead(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.checkOpen(), p.checkIfDue()); err != nil {
		return err
	}
	if !p.tree.Folder.Keys.Current().Equal(key) {
		p.abandonNextLog()
		start, err := p.sealLog()
		if err != nil {
			return err
		}
		if err := p.restart(ctx, start, key, tree.Edit{}); err != nil {
			return err
		}
	}
	if err := p.tree.SyncManifest(); err != nil {
		return err
	}
	p.marker.write()
	return p.tree.RecordFailure(cmp.Or(p.tree.SaveHistory(p.tree.Current().History()), manifest.Sync(p.tree.Folder)))
}
