package layout

import "path/filepath"

// The store of a member of a cluster has its Raft log in a folder inside its own, and records the members under a key.
const (
	RaftFolder    = "raft"
	RaftLogFolder = "log" // inside RaftFolder
	MembershipKey = "\xff\xffbf:rm"
)

// HasRaftLog reports whether the folder holds that of a Raft log.
func (f Folder) HasRaftLog() bool {
	_, err := f.FS.Stat(filepath.Join(f.Dir, RaftFolder, RaftLogFolder))
	return err == nil
}
