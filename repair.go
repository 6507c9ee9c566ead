package siftdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/checkpoint"
	"github.com/siftdb/siftdb/internal/engine/integrity"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
)

// A RepairReport says how far a repaired store can be trusted. Outside Lost and
// Stale, it holds exactly what the original did.
type RepairReport struct {
	// Keys is how many keys the new store holds.
	Keys uint64
	// Damage lists what could not be read.
	Damage []error
	// Lost holds the ranges in which keys may be missing, in order.
	Lost []Range
	// Stale holds the ranges in which a key may have an earlier value, or be
	// back after its deletion, in order.
	Stale []Range
}

// Repair copies what is readable of the store in from into a new store in to,
// which must not exist or be empty. It changes nothing in from, and fails with
// ErrLocked if a writer has it open. The options, which may be nil, give the
// file system of both and the form of the new tables.
//
// Damage is no error: the report describes it. Without a manifest Repair uses
// every file that it finds. It then calls all keys stale, and cannot
// know of a file that is missing too.
func Repair(ctx context.Context, from, to string, opts *Options) (RepairReport, error) {
	o, err := opts.complete()
	if err != nil {
		return RepairReport{}, err
	}
	source, sourceErr := o.folder(from)
	target, targetErr := o.folder(to)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return RepairReport{}, err
	}
	if inner, err := filepath.Rel(source.Dir, target.Dir); err == nil && filepath.IsLocal(inner) {
		return RepairReport{}, fmt.Errorf("siftdb: the repaired store must lie outside %s: %w", source.Dir, fs.ErrInvalid)
	}
	h, err := recovery.Acquire(source, recovery.Salvage)
	if err != nil {
		return RepairReport{}, err
	}
	defer h.Close()

	var report RepairReport
	err = checkpoint.Build(h, target, func(staging layout.Folder) error {
		repairer, err := integrity.Scan(ctx, h.Folder, o.MaxOpenFiles)
		if err != nil {
			return err
		}
		defer repairer.Close()
		report, err = rebuild(ctx, repairer, staging, o)
		return err
	})
	if err != nil {
		return RepairReport{}, err
	}
	return report, nil
}

func rebuild(ctx context.Context, repairer *integrity.Repairer, staging layout.Folder, o Options) (RepairReport, error) {
	var report RepairReport
	// The new store remembers the options that the old one did.
	if _, err := manifest.Save(staging, &manifest.State{Settings: repairer.Settings, NextNumber: 1}, nil); err != nil {
		return report, err
	}
	o.Durability, o.ReadOnly, o.Follow, o.MustExist = Buffered, false, false, false
	o.KeepChanges = cmp.Or(o.KeepChanges, repairer.KeepBytes)
	db, err := Open(staging.Dir, &o)
	if err != nil {
		return report, err
	}
	stale, err := repairer.Salvage(ctx, func(key []byte, v *entry.Version) error {
		report.Keys++
		return db.writeOne(nil, &entry.Write{Kind: v.Kind, Expiry: v.Expiry, Key: key, Value: v.Value}, nil)
	})
	report.Damage, report.Lost, report.Stale = repairer.Damage, ranges(repairer.Lost()), ranges(stale)
	return report, errors.Join(err, db.Close())
}

func ranges(spans []keys.Range) (converted []Range) {
	for _, span := range spans {
		converted = append(converted, Range(span))
	}
	return converted
}
