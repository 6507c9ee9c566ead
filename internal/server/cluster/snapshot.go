package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/vfs"
)

// checkpointRetryDelay keeps a node that cannot take a checkpoint from making the leader busy.
const checkpointRetryDelay = time.Second

// failsVerification is part of the protocol: it starts the answer to a checkpoint that is damaged.
const failsVerification = "the checkpoint fails its verification"

// A checkpoint is a copy of another member's store, which serves as Raft's snapshot. This one is whole in incomingFolder.
type checkpoint struct {
	at      position
	members *membership
	done    chan struct{} // closed once it has been installed, or Raft has found no use for it
}

func snapshotOf(at position, members *membership) *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: &at.Index, Term: &at.Term, ConfState: members.confState()}}
}

// sendCheckpoint sends the store for a message of the type MsgSnap, and tells Raft how that has ended.
func (n *Node) sendCheckpoint(m *raftpb.Message) {
	status := raft.SnapshotFailure
	if p := n.peers.get(m.GetTo()); p != nil {
		if err := n.sendStore(p, m); err != nil {
			sleep(p.ctx, checkpointRetryDelay)
		} else {
			status = raft.SnapshotFinish
		}
	}
	n.events.put(func(l *loop) { l.raft.ReportSnapshot(m.GetTo(), status) })
}

// sendStore sends a checkpoint, which ends with m. If the receiver finds it damaged, this node checks its own store.
func (n *Node) sendStore(p *peer, m *raftpb.Message) error {
	began := time.Now()
	err := n.streamCheckpoint(p, m)
	if err == nil {
		n.config.Logger.Info("sent a checkpoint", "peer", p.Name, "took", time.Since(began))
		return nil
	}
	n.warn("cannot send a checkpoint", p.Name, err)
	n.Suspect(err)
	if strings.Contains(err.Error(), failsVerification) && !n.isDamaged() {
		n.Suspect(n.Store().Verify(n.ctx))
	}
	return err
}

func (n *Node) streamCheckpoint(p *peer, m *raftpb.Message) (err error) {
	if !p.sending.TryLock() {
		return errors.New("an earlier one is still being sent")
	}
	defer p.sending.Unlock()
	l, _, err := n.dial(p.ctx, p.Address, hello{Purpose: forCheckpoint, To: p.ID}, nil)
	if err != nil {
		return err
	}
	defer l.close()
	n.keepAlive(l)
	answered := make(chan error, 1)
	n.tasks.Go(func() {
		_, err := n.receiveAnswer(l)
		answered <- err
		l.close()
	})
	folder := n.folder(fmt.Sprintf("%s%016x", outgoingPrefix, p.ID))
	defer func() { err = errors.Join(err, removeFolder(folder)) }()
	if err = n.makeCheckpoint(l.ctx, folder.Dir); err == nil {
		err = sendFiles(l, folder)
	}
	if err == nil {
		// The receiver reads the position from the files.
		payload, _ := proto.Marshal(m) // it fails only for other types
		err = l.send(messageFrame, payload, false)
	}
	if err != nil && l.ctx.Err() == nil {
		return err
	}
	return cmp.Or(<-answered, err)
}

// makeCheckpoint also works on a full disk, so that a cluster can move to larger ones. After a
// flush a checkpoint is little more than links, and the spare room holds that.
func (n *Node) makeCheckpoint(ctx context.Context, dir string) error {
	db := n.Store()
	if err := db.Checkpoint(ctx, dir); !base.IsDiskFull(err) {
		return err
	}
	if err := db.Flush(); err != nil {
		return err
	}
	private.API.TrimReserve(db, 0) // tidy takes the room back
	return db.Checkpoint(ctx, dir)
}

func sendFiles(l *link, folder layout.Folder) error {
	names, err := folder.FS.List(folder.Dir)
	buffer := make([]byte, maxFrameBytes)
	for _, name := range names {
		if err == nil && isStoreFile(name) {
			err = sendFile(l, folder, name, buffer)
		}
	}
	return err
}

func sendFile(l *link, folder layout.Folder, name string, buffer []byte) error {
	file, err := folder.FS.Open(folder.Path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	err = l.send(fileFrame, []byte(name), true)
	for offset, ended := int64(0), false; err == nil && !ended; offset += int64(len(buffer)) {
		var n int
		n, err = file.ReadAt(buffer, offset)
		if ended = errors.Is(err, io.EOF); err == nil || ended {
			err = l.send(dataFrame, buffer[:n], true)
		}
	}
	return err
}

// receiveCheckpoint stores and verifies a checkpoint, and offers it to Raft. Until Raft takes it, the store is not touched.
func (n *Node) receiveCheckpoint(l *link, from Member) (err error) {
	if !n.receiving.TryLock() {
		return errors.New("it is receiving another checkpoint")
	}
	defer n.receiving.Unlock()
	folder := n.folder(incomingFolder)
	if err := errors.Join(removeFolder(folder), folder.Make(), l.send(answerFrame, encode(&answer{}), false)); err != nil {
		return err
	}
	defer func() {
		if n.ctx.Err() == nil { // otherwise an installation may be running, and the next start clears up
			err = errors.Join(err, removeFolder(folder))
		}
	}()
	payload, err := receiveFiles(l, folder)
	if err != nil {
		return err
	}
	m, err := n.decodeMessage(payload, from)
	if err != nil || m.GetType() != raftpb.MsgSnap {
		return badFrame("a checkpoint ends with the wrong message")
	}
	c, err := n.verifyCheckpoint(l.ctx, folder)
	if err != nil {
		return fmt.Errorf("%s: %w", failsVerification, err)
	}
	if m.GetTerm() == 0 { // it is not Raft's; see serveMending
		return n.mend(l.ctx)
	}
	n.await(time.Now().Add(requestTimeout), func(s *state) bool { return s.leader != raft.None })
	n.events.put(func(loop *loop) { loop.offer(c, m) })
	select {
	case <-c.done:
		return nil
	case <-n.ctx.Done():
		return context.Cause(n.ctx)
	}
}

// offer gives Raft the message that has ended a checkpoint.
func (l *loop) offer(c *checkpoint, m *raftpb.Message) {
	// A checkpoint holds only committed entries, which every later leader has too. So an election
	// during the transfer need not waste it: it counts as sent by the new leader.
	if s := l.raft.BasicStatus(); s.GetTerm() > m.GetTerm() && s.Lead != raft.None && s.Lead != l.self.ID {
		m.From, m.Term = &s.Lead, new(s.GetTerm())
	}
	m.Snapshot, l.offered = snapshotOf(c.at, c.members), c
	l.step(m)
	l.advance()
	if l.offered != nil {
		close(c.done)
	}
	l.offered = nil
}

// receiveFiles writes and syncs files until a message comes, and returns that.
func receiveFiles(l *link, folder layout.Folder) (message []byte, err error) {
	kind, payload, err := l.receive()
	for err == nil && kind == fileFrame && isStoreFile(string(payload)) {
		var file vfs.File
		if file, err = folder.FS.Create(folder.Path(string(payload))); err != nil {
			return nil, err
		}
		for out := io.NewOffsetWriter(file, 0); err == nil; _, err = out.Write(payload) {
			if kind, payload, err = l.receive(); err != nil || kind != dataFrame {
				break
			}
		}
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err == nil && kind != messageFrame {
		err = badFrame("a checkpoint has an unexpected file or message")
	}
	return payload, cmp.Or(err, folder.Sync())
}

func (n *Node) verifyCheckpoint(ctx context.Context, folder layout.Folder) (c *checkpoint, err error) {
	db, err := siftdb.Open(folder.Dir, &siftdb.Options{FS: folder.FS, EncryptionKey: n.config.Options.EncryptionKey, ReadOnly: true, CacheSize: -1})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	c = &checkpoint{done: make(chan struct{})}
	if c.at, c.members, err = readRecords(db); err != nil {
		return nil, err
	}
	if c.members.Cluster != n.state.Load().members.Cluster {
		return nil, refusal("it is of another cluster")
	}
	return c, db.Verify(ctx)
}

// install replaces the store, unless mending has taken that further, and empties the log.
func (n *Node) install(c *checkpoint) (err error) {
	n.replica.mu.Lock()
	defer n.replica.mu.Unlock()
	if c.at.Index >= n.replica.applied.Index {
		err = n.replaceStore()
	}
	if err == nil {
		err = n.log.reset(c.at.entry())
	}
	if err != nil {
		return fmt.Errorf("installing a checkpoint: %w", err)
	}
	n.config.Logger.Info("installed a checkpoint", "index", c.at.Index)
	n.events.put(func(l *loop) { l.reach(c.at) })
	close(c.done)
	return nil
}

// replaceStore puts the store in incomingFolder in the place of the node's. The rename is
// the point from which a restart finishes the job. The caller holds the replica's mu.
func (n *Node) replaceStore() error {
	if err := n.renameFolder(incomingFolder, installFolder); err != nil {
		return err
	}
	_ = n.Store().Close() // its content no longer matters
	if err := n.finishInstall(); err != nil {
		return err
	}
	n.damage.Store(nil)
	if err := n.replica.open(n.config.Dir, &n.config.Options); err != nil {
		return err
	}
	return n.observer.Replaced()
}
