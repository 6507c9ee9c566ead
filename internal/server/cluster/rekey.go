package cluster

import (
	"bytes"
	"context"
	"errors"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
)

// Rekey gives the store and the Raft log of a stopped member a new key. An interruption may leave one of
// them with each key, so that the node does not start. The same call then finishes the job.
func Rekey(ctx context.Context, dir string, options *siftdb.Options, key []byte) (err error) {
	n := newNode(Config{Dir: dir, Options: *options})
	defer func() { err = errors.Join(err, n.closeFiles()) }()
	other := key
	if bytes.Equal(options.EncryptionKey, key) {
		other = nil // the options may have the new key while the member is still plain
	}
	withEitherKey := func(open func() error) error {
		return crypt.TryEither(options.EncryptionKey, other, func(secret []byte) error {
			n.config.Options.EncryptionKey = secret
			return open()
		})
	}
	if err := withEitherKey(func() error { _, err := n.readIdentity(); return err }); err != nil {
		return err
	}
	if n.log == nil {
		return errors.New(dir + " is not the folder of a member")
	}
	if err := n.finishInstall(); err != nil {
		return err
	}
	if err := withEitherKey(n.openStore); err != nil {
		return err
	}
	if err := n.log.db.Rekey(ctx, key); err != nil {
		return err
	}
	return n.Store().Rekey(ctx, key)
}
