package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/vfs"
)

// An identity is what a node knows of itself. Its log's store holds it.
type identity struct {
	Self Member `json:"self"`
	// Initial is the membership as it was when the node became a member. Its Cluster is 0 until then.
	Initial membership `json:"initial"`
}

func newNode(config Config) *Node {
	config.Options.FS = cmp.Or(config.Options.FS, vfs.OS())
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.LogBytes = cmp.Or(config.LogBytes, 16<<20)
	if config.Now == nil {
		config.Now = time.Now
	}
	n := &Node{config: config, replica: new(replica), events: newMailbox[func(*loop)](), entryWanted: make(chan struct{}, 1)}
	key, _ := crypt.NewKey(config.Options.EncryptionKey) // opening the store reports the same error
	n.keyID = key.ID()
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	return n
}

// Open opens a node's folder, or makes one, and listens to the other nodes. The caller must call Close.
func Open(config Config) (*Node, error) {
	n := newNode(config)
	if err := n.open(); err != nil {
		n.stop(err)
		if n.listener != nil {
			n.listener.Close()
		}
		return nil, errors.Join(err, n.closeFiles())
	}
	return n, nil
}

func (n *Node) open() error {
	id, err := n.readIdentity()
	if err != nil {
		return err
	}
	if id.Initial.Cluster == 0 {
		return n.openFirst(id)
	}
	if n.self = id.Self; n.self.Name != n.config.Name {
		return fmt.Errorf("%s is the folder of node %q, not %q", n.config.Dir, n.self.Name, n.config.Name)
	}
	if n.listener, err = n.config.Network.Listen(cmp.Or(n.config.PeerListen, n.self.Address)); err != nil {
		return err
	}
	if err := n.finishInstall(); err != nil {
		return err
	}
	if err := n.openStore(); errors.Is(err, siftdb.ErrCorrupt) {
		return n.openWithoutStore(&id.Initial, err)
	} else if err != nil {
		return err
	}
	return n.resume(&id.Initial)
}

// readIdentity opens the log if there is one. A folder without an identity gets a new one, which is not saved yet.
func (n *Node) readIdentity() (*identity, error) {
	id := &identity{Self: Member{ID: 1 + rand.Uint64N(1<<63)}, Initial: membership{Version: formatVersion}}
	if !IsMember(n.config.Options.FS, n.config.Dir) {
		return id, nil
	}
	err := n.openLog(id)
	if errors.Is(err, siftdb.ErrCorrupt) {
		err = fmt.Errorf("this node's Raft log is damaged, so it may have lost its votes; remove the node, and let it join with an empty folder: %w", err)
	}
	return id, err
}

// openStore opens the store, and checks that a server can read what it needs to start.
func (n *Node) openStore() error {
	if err := n.replica.open(n.config.Dir, &n.config.Options); err != nil {
		return err
	}
	if err := new(diskbloom.GarbageCollector).Load(n.Store()); err != nil {
		return errors.Join(fmt.Errorf("reading the stored Bloom filters: %w", err), n.Store().Close())
	}
	return nil
}

// openLog opens the log's store, which also locks the folder against another node. It reads id if there is one.
func (n *Node) openLog(id *identity) error {
	db, err := siftdb.Open(n.folder(logFolder).Dir, &siftdb.Options{
		FS: n.config.Options.FS, EncryptionKey: n.config.Options.EncryptionKey, Logger: n.config.Options.Logger,
		MemoryLimit: n.config.LogMemoryLimit, MemtableSize: min(int64(n.config.LogBytes/2), memory.MemtableBytes(0, n.config.LogMemoryLimit)),
		CacheSize: -1, MaxOpenFiles: 8, Compression: siftdb.NoCompression,
	})
	if err != nil {
		return err
	}
	if n.log, err = loadLog(db, db); err != nil {
		n.log = nil
		return errors.Join(err, db.Close())
	}
	data, err := db.Get([]byte(identityKey))
	if err == nil {
		err = json.Unmarshal(data, id)
	}
	switch {
	case err != nil && !errors.Is(err, siftdb.ErrNotFound):
		return fmt.Errorf("reading the node's identity: %w", err)
	case id.Initial.Version != formatVersion:
		return fmt.Errorf("the Raft log has version %d: %w", id.Initial.Version, siftdb.ErrVersion)
	}
	return n.removeTransfers()
}

func (n *Node) saveIdentity(enrolled *membership) error {
	return n.log.db.Put([]byte(identityKey), encode(&identity{n.self, *enrolled}))
}

// openFirst opens a node that is not a member yet. The folder gets its ID before any other node hears of that.
func (n *Node) openFirst(id *identity) (err error) {
	c := &n.config
	member, isListed := (&membership{Members: c.Bootstrap}).named(c.Name)
	switch {
	case c.Join != "" && len(c.Bootstrap) > 0:
		return errors.New("--cluster starts a cluster and --join enters one; give only one of them")
	case c.Join == "" && len(c.Bootstrap) == 0:
		return fmt.Errorf("%s is not a member's folder yet, so it needs --cluster or --join, or `kvcli cluster init` first", c.Dir)
	case c.Join == "" && !isListed:
		return fmt.Errorf("--cluster does not list this node, %q", c.Name)
	case len(c.Bootstrap) == 1:
		return fmt.Errorf("%s is not a member's folder, and serve founds no cluster of one; if this node's cluster still exists, start it with --join, and otherwise make a new one with `kvcli cluster init`", c.Dir)
	case c.Join != "" && c.PeerListen == "":
		return errors.New("--join needs --peer-listen, the address on which the other nodes reach this one")
	}
	if n.listener, err = c.Network.Listen(cmp.Or(c.PeerListen, member.Address)); err != nil {
		return err
	}
	n.self = Member{ID: id.Self.ID, Name: c.Name, Address: cmp.Or(member.Address, BoundAddress(c.PeerListen, n.listener))}
	if err := n.openAsNewcomer(id, false); err != nil {
		return err
	}
	n.publish(state{members: &id.Initial, leaderlessSince: time.Now()})
	return n.saveIdentity(&id.Initial)
}

// openAsNewcomer opens the store and the log of a node that is not a member yet, or makes them.
func (n *Node) openAsNewcomer(id *identity, mayHoldData bool) error {
	if err := n.self.check(); err != nil {
		return err
	}
	if err := n.openStore(); err != nil {
		return err
	}
	n.replica.clock.Store(max(n.replica.applied.Time, n.config.Now().UnixMilli()))
	if hasData, err := holdsData(n.Store()); err != nil {
		return err
	} else if hasData && !mayHoldData {
		return fmt.Errorf("%s holds data; a node needs an empty folder for --cluster or --join, and `kvcli cluster init` makes a new cluster of a store", n.config.Dir)
	}
	if n.log != nil {
		return nil
	}
	n.unused = true
	return n.openLog(id)
}

// BoundAddress returns the host of the address that was asked for, with the port that the listener has got.
func BoundAddress(asked string, listener net.Listener) string {
	host, _, _ := net.SplitHostPort(asked)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port)
}

func holdsData(db *siftdb.DB) (found bool, err error) {
	for _, r := range []siftdb.Range{{End: Records().Start}, {Start: Records().End}} {
		it := db.NewIterator(r)
		it.LazyValues()
		found, err = it.First() || found, errors.Join(err, it.Close())
	}
	return found, err
}

// resume checks that the store and the log belong together, and publishes what they hold.
func (n *Node) resume(enrolled *membership) error {
	applied, members := n.replica.applied, n.replica.members
	if applied.Index == 0 { // it has joined, and waits for a checkpoint
		members = enrolled
	}
	if members.Cluster != enrolled.Cluster || applied.Index < n.log.base.Index {
		return fmt.Errorf("the store in %s is not the one that its Raft log belongs to; remove this node, and let it join with an empty folder", n.config.Dir)
	}
	// The store gets its first records, or a checkpoint, before the log is told.
	if !n.log.holds(applied.entry()) {
		if err := n.log.reset(applied.entry()); err != nil {
			return err
		}
	}
	n.log.state.Commit = max(n.log.state.Commit, applied.Index)
	n.publish(state{members: members, applied: applied, leaderlessSince: time.Now()})
	return nil
}

func (n *Node) closeFiles() (err error) {
	if db := n.Store(); db != nil {
		if err = db.Close(); errors.Is(err, siftdb.ErrClosed) { // it could not be used, or an installation has failed
			err = nil
		}
	}
	if n.log == nil {
		return err
	}
	err = errors.Join(err, n.log.db.Close())
	if s := n.state.Load(); n.unused || s != nil && s.members.Cluster == 0 && isRefusal(context.Cause(n.ctx)) {
		// The node has never been a member, so its folder is an ordinary store again.
		err = errors.Join(err, removeFolder(n.folder(logFolder)), removeFolder(n.folder("")))
	}
	return err
}
