// Command peers measures siftdb beside Pebble, Badger, goleveldb, bbolt and, with the build tags of
// their names, RocksDB and LMDB. It prints Markdown tables. "peers suite" runs the workloads of
// applications instead. It runs on Linux. README.md gives the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

func main() {
	var err error
	if encoded, isChild := os.LookupEnv(jobVariable); isChild {
		err = runChild(encoded)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = compare(ctx, os.Args[1:], os.Stdout, os.Stderr)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

// A runner runs each stage on each engine, in a new process.
type runner struct {
	*config
	results  *results
	progress io.Writer
}

func compare(ctx context.Context, args []string, out, progress io.Writer) error {
	c, err := parseFlags(args)
	if err != nil {
		return err
	}
	results, err := newResults(c)
	if err != nil {
		return err
	}
	return runner{c, results, progress}.run(ctx, out)
}

func (r runner) run(ctx context.Context, out io.Writer) (err error) {
	if !r.keep {
		if r.dir, err = os.MkdirTemp(r.dir, "peers-"); err != nil {
			return err
		}
		defer os.RemoveAll(r.dir)
	}
	for turn := 0; turn < r.rounds*len(r.sizes) && err == nil; turn++ {
		err = r.runRound(ctx, r.sizes[turn%len(r.sizes)], turn/len(r.sizes))
	}
	_, printErr := io.WriteString(out, r.results.markdown()) // an interrupted run shows what it has
	if err := errors.Join(err, printErr); err != nil || r.plotFile == "" {
		return err
	}
	return r.results.plot(r.plotFile)
}

// runRound lets the engines take turns at each stage, so that a change in the machine's speed meets
// them all alike. A different engine goes first in each pass.
func (r runner) runRound(ctx context.Context, s settings, round int) error {
	for _, st := range r.stages {
		passes := 1
		if st.repeats {
			passes = r.passes
		}
		for turn := range passes * len(r.engines) {
			pass := turn / len(r.engines)
			e := r.engines[(round+pass+turn)%len(r.engines)]
			if !e.runs(st) {
				continue
			}
			out, err := r.runStage(ctx, e, st, s)
			if err != nil {
				return err
			}
			r.results.table(st.table, s).add(e.name, out)
		}
	}
	return nil
}

// runStage gives the stage the store that it starts from, and removes what no other stage can use.
func (r runner) runStage(ctx context.Context, e engine, st stage, s settings) (outcome, error) {
	dir := filepath.Join(r.dir, e.loader()+"-"+st.name)
	if st.loaded || st.name == loadStage.name {
		dir = filepath.Join(r.dir, e.loader()+"-"+s.folderName())
	}
	_, statErr := os.Stat(dir)
	var err error
	switch {
	case !st.loaded:
		err = os.RemoveAll(dir)
	case statErr != nil:
		_, err = r.spawn(ctx, job{Engine: e.loader(), Stage: loadStage.name, Dir: dir, settings: s})
	default: // the system may have dropped its pages since
		err = eachFile(dir, readFile)
	}
	var out outcome
	if err == nil {
		out, err = r.spawn(ctx, job{e.name, st.name, dir, st.rowNames(), s, r.profileDir})
	}
	if err != nil || !st.setup.readsOnly && st.name != loadStage.name {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return out, err
}

// spawn runs a job in a new process.
func (r runner) spawn(ctx context.Context, j job) (out outcome, err error) {
	start := time.Now()
	if err := os.MkdirAll(j.Dir, 0o755); err != nil {
		return out, err
	}
	// Sync first, so that a stage is not slowed by the writeback of the previous stage's files.
	if err := exec.CommandContext(ctx, "sync", "--file-system", j.Dir).Run(); err != nil {
		return out, fmt.Errorf("sync: %w", err)
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return out, err
	}
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	child.Stderr = os.Stderr
	printed, err := child.Output()
	if err != nil {
		return out, fmt.Errorf("%s, %s: %w", j.Engine, j.Stage, err)
	}
	fmt.Fprintf(r.progress, "%s, %s at %d keys: %.1f s\n", j.Engine, j.Stage, j.Keys, time.Since(start).Seconds())
	return out, json.Unmarshal(printed, &out)
}
