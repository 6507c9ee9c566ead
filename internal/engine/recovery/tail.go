package recovery

import (
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// MendTail lets a log that was not closed be resumed at length, which its replay has returned. It truncates the
// torn tail, and makes the records durable. That takes no more space, except on a file system that copies on write.
//
// A sync alone is not enough. After a failed sync the kernel may hold records that
// it counts as written, so those not known to be synced are first written again.
func MendTail(folder layout.Folder, log manifest.Log, length int64) (err error) {
	path := folder.Numbered(layout.Log, log.Number)
	data, err := layout.ReadStart(folder.FS, path, length)
	if err != nil {
		return err
	}
	f, end, synced := &logformat.Framer{Number: log.Number}, logformat.FileHeaderBytes, log.Synced
	for record := f.Payload(data, end); record != nil; record = f.Payload(data, end) {
		_, known, _ := f.Header(data, end)
		end, synced = end+logformat.RecordHeaderBytes+len(record), max(synced, known)
	}
	if int64(end) != length {
		return base.Corrupt(path, int64(end), "the log has changed since it was replayed")
	}
	file, err := folder.FS.OpenWrite(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.WriteAt(data[synced:], synced); err != nil {
		return err
	}
	if err := file.Truncate(length); err != nil {
		return err
	}
	if err := file.SyncData(); err != nil {
		return base.Failed(err)
	}
	return nil
}
