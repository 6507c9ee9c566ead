package cluster

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/vfs"
)

// A member's folder is its store, with one more folder inside. That holds these folders.
const (
	raftFolder = layout.RaftFolder

	logFolder      = layout.RaftLogFolder
	incomingFolder = "incoming" // a checkpoint that is being received
	installFolder  = "install"  // a whole checkpoint that is to replace the store
	outgoingPrefix = "outgoing-"
)

// IsMember reports whether dir is the folder of a member, whose store only its node may change.
func IsMember(fsys vfs.FS, dir string) bool {
	return layout.Folder{FS: cmp.Or(fsys, vfs.OS()), Dir: dir}.HasRaftLog()
}

func (n *Node) storeFolder() layout.Folder {
	return layout.Folder{FS: n.config.Options.FS, Dir: n.config.Dir}
}

// folder returns one of the folders inside raftFolder or, for "", that one itself.
func (n *Node) folder(name string) layout.Folder {
	return layout.Folder{FS: n.config.Options.FS, Dir: filepath.Join(n.config.Dir, raftFolder, name)}
}

// removeFolder removes a folder that holds only files, if it exists.
func removeFolder(f layout.Folder) error {
	names, err := f.FS.List(f.Dir)
	if layout.IsMissing(err) {
		return nil
	}
	for _, name := range names {
		err = errors.Join(err, f.FS.Remove(f.Path(name)))
	}
	return cmp.Or(err, f.FS.Remove(f.Dir))
}

// isStoreFile reports whether a checkpoint may have a file of this name, and needs it.
func isStoreFile(name string) bool {
	_, _, numbered := layout.Parse(name)
	return numbered || name == layout.Manifest || name == layout.History
}

// removeTransfers removes the checkpoints that an earlier run was sending or receiving.
func (n *Node) removeTransfers() error {
	raft := n.folder("")
	names, err := raft.FS.List(raft.Dir)
	for _, name := range names {
		if name == incomingFolder || strings.HasPrefix(name, outgoingPrefix) {
			err = errors.Join(err, removeFolder(n.folder(name)))
		}
	}
	return err
}

func (n *Node) renameFolder(from, to string) error {
	if err := n.config.Options.FS.Rename(n.folder(from).Dir, n.folder(to).Dir); err != nil {
		return err
	}
	return n.folder("").Sync()
}

// finishInstall gives the closed store the files of installFolder, if that exists.
// It links them, and keeps that folder until the end, so after a crash it can start again.
func (n *Node) finishInstall() error {
	from, to := n.folder(installFolder), n.storeFolder()
	names, err := from.FS.List(from.Dir)
	if layout.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	old, err := to.FS.List(to.Dir)
	// Without its manifest the folder does not open, so no other process reads a mixture.
	for _, name := range append([]string{layout.Manifest}, old...) {
		if err == nil && (isStoreFile(name) || name == layout.Mark) { // a crashed store has a mark, and a checkpoint has none
			if err = to.FS.Remove(to.Path(name)); layout.IsMissing(err) {
				err = nil
			}
		}
	}
	for _, name := range names {
		if err == nil && isStoreFile(name) && name != layout.Manifest {
			err = to.FS.Link(from.Path(name), to.Path(name))
		}
	}
	if err == nil {
		err = to.FS.Link(from.Path(layout.Manifest), to.Path(layout.Manifest))
	}
	if err == nil {
		err = to.Sync()
	}
	if err == nil {
		err = n.renameFolder(installFolder, incomingFolder)
	}
	if err != nil {
		return err
	}
	return removeFolder(n.folder(incomingFolder))
}
