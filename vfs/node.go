package vfs

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxUnsynced bounds the changes remembered for one file or folder. Past it the
// older half becomes durable without a sync, as with a kernel's write-back.
const maxUnsynced = 1 << 14

// A node is a file or a folder of a Mem, whose mu guards these fields.
type node struct {
	content   *content // nil for a folder
	lockCount int      // locks, all of lockMode
	lockMode  LockMode

	names    map[string]*node // the folder as callers see it
	durable  map[string]*node // the folder as of its last sync
	unsynced []nameChange     // what leads from durable to names
}

// A nameChange is a create, a remove or a rename. A power cut keeps or loses it whole.
type nameChange struct {
	drop, add string // either may be empty
	node      *node  // what add names
}

func (c nameChange) applyTo(names map[string]*node) {
	delete(names, c.drop)
	if c.add != "" {
		names[c.add] = c.node
	}
}

func newFile() *node   { return &node{content: new(content)} }
func newFolder() *node { return &node{names: map[string]*node{}, durable: map[string]*node{}} }

func (n *node) isFolder() bool { return n.content == nil }

func (n *node) edit(c nameChange) {
	c.applyTo(n.names)
	n.unsynced = append(n.unsynced, c)
	if len(n.unsynced) > maxUnsynced {
		n.syncNames(maxUnsynced / 2)
	}
}

// syncNames makes the oldest count changes durable.
func (n *node) syncNames(count int) {
	for _, c := range n.unsynced[:count] {
		c.applyTo(n.durable)
	}
	n.unsynced = slices.Delete(n.unsynced, 0, count)
}

// contains reports whether other is n or lies below it.
func (n *node) contains(other *node) bool {
	for _, child := range n.names {
		if child.contains(other) {
			return true
		}
	}
	return n == other
}

// A dirEntry is a name in a folder, and the node that has the name, if any.
type dirEntry struct {
	folder *node // nil for the root
	name   string
	node   *node
}

// find follows a path down from n. Only its last element may be missing.
func (n *node) find(name string) (dirEntry, error) {
	if name == "" {
		return dirEntry{}, syscall.ENOENT
	}
	at := dirEntry{node: n}
	name = filepath.ToSlash(name[len(filepath.VolumeName(name)):])
	if !path.IsAbs(name) {
		name = "/" + name
	}
	clean := path.Clean(name)
	if clean == "/" {
		return at, nil
	}
	for element := range strings.SplitSeq(clean[1:], "/") {
		if at.node == nil {
			return dirEntry{}, syscall.ENOENT
		}
		if !at.node.isFolder() {
			return dirEntry{}, syscall.ENOTDIR
		}
		at = dirEntry{folder: at.node, name: element, node: at.node.names[element]}
	}
	return at, nil
}

// add gives the name to n, unless it is taken.
func (at dirEntry) add(n *node) error {
	if at.node != nil {
		return syscall.EEXIST
	}
	at.folder.edit(nameChange{add: at.name, node: n})
	return nil
}

func (n *node) describe(name string) fs.FileInfo {
	if n.isFolder() {
		return &nodeInfo{node: n, name: name, mode: fs.ModeDir | folderMode}
	}
	return &nodeInfo{node: n, name: name, mode: fileMode, size: n.content.size()}
}

type nodeInfo struct {
	node *node
	name string
	mode fs.FileMode
	size int64
}

func (i *nodeInfo) Name() string       { return i.name }
func (i *nodeInfo) Size() int64        { return i.size }
func (i *nodeInfo) Mode() fs.FileMode  { return i.mode }
func (i *nodeInfo) ModTime() time.Time { return time.Time{} }
func (i *nodeInfo) IsDir() bool        { return i.mode.IsDir() }
func (i *nodeInfo) Sys() any           { return i }

// SameFile lets a store notice that a name has come to mean another file or folder.
func (i *nodeInfo) SameFile(other fs.FileInfo) bool {
	o, ok := other.Sys().(*nodeInfo)
	return ok && o.node == i.node
}
