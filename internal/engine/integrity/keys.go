package integrity

import (
	"cmp"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
)

// openPages returns a reader of a table or a value file, and what checkSize finds. The size and the key are those
// that the manifest has. Without one both are nil, and the key comes from the file's header.
func (r *Repairer) openPages(kind layout.Kind, number uint64, size *uint64, key *crypt.FileKey) (page.Reader, error) {
	var keyErr error
	if size == nil {
		key, keyErr = r.folder.FileKey(kind, number)
		keyErr = cmp.Or(keyErr, r.checkHeader(kind, number))
	}
	path := r.folder.Numbered(kind, number)
	file := r.files.File(path)
	usable, err := checkSize(file, path, size)
	return page.NewReader(file, path, usable, key), cmp.Or(err, keyErr)
}

// checkHeader reports a file that a change of key has not reached. Nothing vouches for a plain one, so Repair must not take it.
func (r *Repairer) checkHeader(kind layout.Kind, number uint64) error {
	path := r.folder.Numbered(kind, number)
	header, err := r.folder.ReadHeader(kind, number)
	if err == nil && r.folder.Keys.Current().Check(path, header) != nil {
		return base.Corrupt(path, 0, "the file has another key, or none, or its header is damaged")
	}
	return err
}

// checkKey judges the folder's key by its logs and tables, for lack of a manifest. A key must fit one of
// them, since others may be damaged, or wait to be rewritten. Without a key, none may be encrypted.
func checkKey(folder layout.Folder, numbers map[layout.Kind][]uint64) (wrong error) {
	key := folder.Keys.Current()
	for _, kind := range []layout.Kind{layout.Log, layout.Table} {
		for _, number := range numbers[kind] {
			header, err := folder.ReadHeader(kind, number)
			if err != nil {
				continue // the scan reports it
			}
			err = key.Check(folder.Numbered(kind, number), header)
			if err == nil && key != nil {
				return nil
			}
			wrong = cmp.Or(wrong, err)
		}
	}
	return wrong
}
