package bench

import "github.com/siftdb/siftdb/vfs"

// An unsyncedFS skips every sync. The experiment's stores are thrown away, and
// on a slow disk the syncs of their thousands of small tables would take minutes.
type unsyncedFS struct{ vfs.FS }

func (unsyncedFS) SyncDir(string) error { return nil }

func (fs unsyncedFS) Create(name string) (vfs.File, error) {
	file, err := fs.FS.Create(name)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error     { return nil }
func (unsyncedFile) SyncData() error { return nil }
