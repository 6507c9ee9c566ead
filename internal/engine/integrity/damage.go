package integrity

import (
	"context"

	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/vfs"
)

// Damage lists every flaw of the store in dir, for when it does not open.
func Damage(ctx context.Context, dir string, key *crypt.Key) ([]error, error) {
	dir, err := folder.Abs(dir)
	if err != nil {
		return nil, err
	}
	h, err := recovery.Acquire(layout.Folder{FS: vfs.OS(), Dir: dir}.WithKey(key), recovery.Salvage)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	repairer, err := Scan(ctx, h.Folder, 0)
	if err != nil {
		return nil, err
	}
	defer repairer.Close()
	return repairer.Damage, nil
}
