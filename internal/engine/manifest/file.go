package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"syscall"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/memory"
)

// busyTimeout is how long Save retries a rename that another program blocks. On
// Windows a virus scanner may open each new file for a moment, so a later Save
// would fail in the same way. Go's own tools wait as long for that.
var busyTimeout = func() time.Duration {
	if runtime.GOOS == "windows" {
		return 2 * time.Second
	}
	return 0
}()

// ErrUnsynced says that a new manifest is in place, and that the sync of its folder
// could not be started. A crash may bring the old manifest back until Sync succeeds.
var ErrUnsynced = errors.New("siftdb: the manifest is not synced yet")

// Load reads the folder's manifest, and returns it with its size.
func Load(folder layout.Folder) (*State, uint64, error) {
	path := folder.Path(layout.Manifest)
	data, err := layout.ReadFile(folder.FS, path)
	if err != nil {
		return nil, 0, err
	}
	plain, err := folder.Keys.Current().Open(path, data)
	if err != nil {
		return nil, 0, err
	}
	s, err := Decode(path, plain)
	return s, uint64(len(data)), err
}

// Save replaces the folder's manifest, durably, and returns its size. After an error
// the old manifest is still in force, with two exceptions. After ErrUnsynced the new
// one is. After ErrFailed, a crash may leave either one, and nothing can change that. The account may be nil.
func Save(folder layout.Folder, s *State, account *memory.Account) (uint64, error) {
	buffer := account.NewRegion(memory.Work)
	defer buffer.Free()
	data := folder.Keys.Current().Seal(s.encodeIn(buffer))
	if err := Replace(folder, layout.Manifest, data); err != nil {
		return 0, err
	}
	return uint64(len(data)), Sync(folder)
}

// Replace gives the file called name a new content, in one atomic step. That is durable once the folder has been synced.
func Replace(folder layout.Folder, name string, data []byte) error {
	next := folder.Path(name + layout.Temporary)
	err := writeNew(folder, next, data)
	if err == nil {
		err = rename(folder, next, folder.Path(name))
	}
	if err != nil {
		_ = folder.FS.Remove(next) // the next call tries again
	}
	return err
}

// Sync makes the manifest's name durable. Its error matches ErrUnsynced or ErrFailed.
func Sync(folder layout.Folder) error {
	switch err := folder.Sync(); {
	case err == nil:
		return nil
	case layout.IsNotStarted(err) && !errors.Is(err, base.ErrFailed):
		return fmt.Errorf("%w: %w", ErrUnsynced, err)
	default:
		return base.Failed(err)
	}
}

// rename fails with ErrFailed unless the error is one after which the rename
// surely has not happened. After EIO, or a network's error, it may have.
func rename(folder layout.Folder, from, to string) error {
	deadline := time.Now().Add(busyTimeout)
	for pause := time.Millisecond; ; pause *= 2 {
		switch err := folder.FS.Rename(from, to); {
		case base.IsBusy(err) && time.Now().Before(deadline):
			time.Sleep(min(pause, time.Until(deadline)))
		case err == nil || base.IsBusy(err) || base.IsNoSpace(err) || layout.IsNotStarted(err) || errors.Is(err, syscall.EROFS):
			return err
		default:
			return base.Failed(err)
		}
	}
}

func writeNew(folder layout.Folder, path string, data []byte) error {
	file, err := folder.FS.Create(path)
	if errors.Is(err, fs.ErrExist) {
		if err = folder.FS.Remove(path); err == nil {
			file, err = folder.FS.Create(path)
		}
	}
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(data, 0); err == nil {
		if err = file.Sync(); err != nil {
			err = base.Failed(err)
		}
	}
	return errors.Join(err, file.Close())
}
