package crypt

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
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
	return redactor{h.Handler.WithAttrs(h.redact(attrs)), h.ring}
}

func (h redactor) WithGroup(name string) slog.Handler {
	return redactor{h.Handler.WithGroup(name), h.ring}
}

func (h redactor) Handle(ctx context.Context, record slog.Record) error {
	redacted := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	redacted.AddAttrs(h.redact(slices.Collect(record.Attrs))...)
	return h.Handler.Handle(ctx, redacted)
}

// hexKey matches a key as the errors of the server's Bloom filters give it.
var hexKey = regexp.MustCompile(`\bkey [0-9a-f]+:`)

// redact goes by the text of an error, since a member of a cluster gets only that from another.
func (h redactor) redact(attrs []slog.Attr) []slog.Attr {
	if h.ring.Current() == nil {
		return attrs
	}
	for i, attr := range attrs {
		text := attr.Value.String()
		shown := hexKey.ReplaceAllString(text, "key (not shown):")
		if before, _, quotes := strings.Cut(shown, `"`); quotes && strings.Contains(before, base.ErrCorrupt.Error()) {
			shown = before + "(not shown)"
		}
		if shown != text {
			attrs[i].Value = slog.StringValue(shown)
		}
	}
	return attrs
}
