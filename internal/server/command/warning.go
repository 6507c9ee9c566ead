package command

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/internal/server/memory"
)

// warningInterval is the least time between two warnings of one kind.
const warningInterval = 10 * time.Second

// warnings are those that clients can cause as often as they like.
type warnings struct{ damage, login, dropped, refused, diskFull warning }

// A warning is one kind of line in the log, with a bound on its rate.
type warning struct {
	mu      sync.Mutex
	last    time.Time // guarded by mu
	skipped int       // since last; guarded by mu
}

// warn logs a line about a client, unless w was logged a moment ago. Each line says how many were left out before it.
func (c *Client) warn(w *warning, message string, details ...slog.Attr) {
	w.mu.Lock()
	if time.Since(w.last) < warningInterval {
		w.skipped++
		w.mu.Unlock()
		return
	}
	skipped := w.skipped
	w.last, w.skipped = time.Now(), 0
	w.mu.Unlock()
	logger := slog.New(c.executor.config.Logger.Handler().WithAttrs(details))
	logger.Warn(message, "address", c.conn.RemoteAddr(), "skipped", skipped)
}

// warnOfFailure logs the failure of a request, if that is something to mend.
func (c *Client) warnOfFailure(err error) {
	switch warnings := &c.executor.warnings; {
	case errors.Is(err, siftdb.ErrCorrupt), errors.Is(err, diskbloom.ErrDamaged):
		c.warn(&warnings.damage, "a read has met damage", slog.Any("error", err))
	case errors.Is(err, cluster.ErrDiskFull):
		c.warn(&warnings.diskFull, "refused a write, since the disk is full")
	case errors.Is(err, memory.ErrFull) && !c.share.IsDropped():
		c.warn(&warnings.refused, "refused a request that does not fit in --max-client-memory")
	}
}
