package command

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// backupLayout is the time format of a checkpoint's folder name. The time is in
// UTC, so the names sort from oldest to newest.
const backupLayout = "20060102T150405.000000Z"

func backupCommands() []command {
	const admin = acl.Admin | acl.Dangerous
	return []command{
		// The longRunning flag keeps BGSAVE out of the committer, so the backup starts
		// only after the earlier writes in its pipeline have committed.
		{"bgsave", -1, admin, keySpec{}, longRunning | noMulti | readsStore, bgsave,
			"[SCHEDULE]", "Makes a checkpoint in the background."},
		{"lastsave", 1, admin | acl.Fast, keySpec{}, 0, lastsave,
			"", "Returns the time of the last checkpoint."},
	}
}

// backups makes one checkpoint at a time.
type backups struct {
	running sync.WaitGroup

	mu     sync.Mutex
	status backupStatus // guarded by mu
}

type backupStatus struct {
	inProgress bool
	failed     bool  // the most recent backup failed
	savedAt    int64 // the Unix time of the last successful backup, or 0
}

func (b *backups) current() backupStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

// start begins a checkpoint in the background. It returns false if one is
// already in progress.
func (b *backups) start(e *Executor) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.status.inProgress {
		return false
	}
	b.status.inProgress = true
	b.running.Go(func() {
		dir := filepath.Join(e.config.BackupDir, time.Now().UTC().Format(backupLayout))
		err := e.backend.Store().Checkpoint(context.Background(), dir)
		if err != nil {
			e.config.Logger.Error("the backup failed", "folder", dir, "error", err)
		} else {
			e.config.Logger.Info("backup made", "folder", dir)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.status.inProgress, b.status.failed = false, err != nil
		if err == nil {
			b.status.savedAt = time.Now().Unix()
		}
	})
	return true
}

func bgsave(c *Client, args [][]byte) error {
	switch {
	case len(args) > 1 || len(args) == 1 && keyword(args[0]) != "SCHEDULE":
		return errSyntax
	case c.executor.config.BackupDir == "":
		return resp.ReplyError("ERR BGSAVE needs a server started with --backup-dir")
	case !c.executor.backups.start(c.executor):
		return resp.ReplyError("ERR Background save already in progress")
	}
	c.out.Status("Background saving started")
	return nil
}

func lastsave(c *Client, _ [][]byte) error {
	c.out.Int(c.executor.backups.current().savedAt)
	return nil
}
