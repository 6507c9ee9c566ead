package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A turn is one engine's share of one round. Each of its stages runs in a new process.
type turn struct {
	*config
	dir      string
	outcomes map[string]*outcome // the engine's, and its twin's
}

func takeTurn(ctx context.Context, c *config, e engine) (map[string]*outcome, error) {
	dir, err := os.MkdirTemp(c.dir, "peers-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	t := &turn{config: c, dir: dir, outcomes: map[string]*outcome{e.name: {Figures: figures{}}}}
	for _, step := range []func(context.Context, engine) error{t.useFullStore, t.useEmptyStores} {
		if err := step(ctx, e); err != nil {
			return nil, err
		}
	}
	for _, out := range t.outcomes {
		maps.DeleteFunc(out.Figures, func(name rowName, _ float64) bool { return !slices.Contains(c.rows, name) })
	}
	return t.outcomes, nil
}

// needs reports whether a chosen row belongs to one of the stages.
func (t *turn) needs(stages ...stage) bool {
	return slices.ContainsFunc(rows, func(r row) bool {
		return slices.Contains(stages, r.stage) && slices.Contains(t.rows, r.name)
	})
}

// useFullStore loads every key, and runs the stages that start from there.
func (t *turn) useFullStore(ctx context.Context, e engine) error {
	if !t.needs(stageLoad, stageGets, stageScans, stageMixed) {
		return nil
	}
	dir := filepath.Join(t.dir, e.name)
	defer os.RemoveAll(dir)
	if err := t.load(ctx, e, dir); err != nil {
		return err
	}
	if e.twin != nil && t.needs(stageGets, stageMixed) {
		copied := filepath.Join(t.dir, e.twin.name)
		defer os.RemoveAll(copied)
		if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
			return err
		}
		twin := &outcome{Figures: figures{}}
		t.outcomes[e.twin.name] = twin
		if err := t.runStages(ctx, *e.twin, copied, stageGets, stageMixed); err != nil {
			return err
		}
		delete(twin.Figures, rowMemory) // its peak would leave out the load and the scans
	}
	return t.runStages(ctx, e, dir, stageGets, stageScans, stageMixed)
}

func (t *turn) load(ctx context.Context, e engine, dir string) error {
	loaded, err := t.spawn(ctx, e, stageLoad, dir)
	if err != nil {
		return err
	}
	reopened, err := t.spawn(ctx, e, stageReopen, dir)
	if err != nil {
		return err
	}
	size, err := folderSize(dir)
	f := loaded.Figures
	f[rowDisk] = float64(size)
	f[rowLoadMemory] = f[rowMemory]
	f[rowBytesWritten] += reopened.Figures[rowBytesWritten]
	f[rowWriteCalls] += reopened.Figures[rowWriteCalls]
	if f[rowBytesWritten] == 0 { // a file system in memory counts none
		delete(f, rowBytesWritten)
	}
	if e.unsynced[0] == written { // it has nothing weaker, so this load stands for both rows
		f[rowWritten] = f[rowBuffered]
	}
	t.outcomes[e.name].Figures = f
	return err
}

func (t *turn) runStages(ctx context.Context, e engine, dir string, stages ...stage) error {
	total := t.outcomes[e.name]
	for _, s := range stages {
		if !t.needs(s) {
			continue
		}
		out, err := t.spawn(ctx, e, s, dir)
		if err != nil {
			return err
		}
		for _, r := range rows {
			figure, ok := out.Figures[r.name]
			isPeak := r.name == rowMemory || r.name == rowStatsMemory
			onFullStore := s == stageGets || s == stageScans || s == stageMixed
			if ok && (r.stage == s || isPeak && onFullStore) {
				total.Figures[r.name] = max(total.Figures[r.name], figure)
			}
		}
		if out.Runs != nil {
			total.Runs = out.Runs
		}
	}
	return nil
}

// useEmptyStores runs the stages that each start from nothing.
func (t *turn) useEmptyStores(ctx context.Context, e engine) error {
	stages := []stage{stageBatches, stageSynced}
	if _, done := t.outcomes[e.name].Figures[rowWritten]; !done && slices.Contains(e.unsynced, written) {
		stages = append(stages, stageWritten)
	}
	dir := filepath.Join(t.dir, "empty")
	for _, s := range stages {
		if err := t.runStages(ctx, e, dir, s); err != nil {
			return err
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) spawn(ctx context.Context, e engine, s stage, dir string) (out outcome, err error) {
	// No stage should pay for writing back what the one before it left.
	if err := exec.CommandContext(ctx, "sync", "--file-system", t.dir).Run(); err != nil {
		return out, fmt.Errorf("sync: %w", err)
	}
	encoded, err := json.Marshal(job{e.name, s, dir, t.rows, t.workload, t.profiles})
	if err != nil {
		return out, err
	}
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	child.Stderr = os.Stderr
	printed, err := child.Output()
	if err != nil {
		return out, fmt.Errorf("%s, stage %s: %w", e.name, s, err)
	}
	err = json.Unmarshal(printed, &out)
	return out, err
}
