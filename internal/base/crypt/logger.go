package crypt

import (
	"context"
	"log/slog"
	"strings"

	"github.com/siftdb/siftdb/internal/base"
)

// Redact returns a logger that, while the ring has a key, leaves out the users' keys which reports of damage quote.
func Redact(logger *slog.Logger, ring *Ring) *slog.Logger {
	return slog.New(redactor{logger.Handler(), ring})
}

type redactor struct {
	slog.Handler
	ring *Ring
}

func (h redactor) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redactor{h.Handler.WithAttrs(attrs), h.ring}
}

func (h redactor) WithGroup(name string) slog.Handler {
	return redactor{h.Handler.WithGroup(name), h.ring}
}

// Handle goes by the text of an error, since a member of a cluster gets only that from another.
func (h redactor) Handle(ctx context.Context, record slog.Record) error {
	if h.ring.Current() == nil {
		return h.Handler.Handle(ctx, record)
	}
	redacted := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		if before, _, quotes := strings.Cut(attr.Value.String(), `"`); quotes && strings.Contains(before, base.ErrCorrupt.Error()) {
			attr.Value = slog.StringValue(before + "(not shown)")
		}
		redacted.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, redacted)
}
