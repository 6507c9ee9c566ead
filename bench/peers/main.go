// Command peers measures siftdb beside Pebble, Badger, goleveldb, bbolt and, with the build tags of
// their names, RocksDB and LMDB. It prints Markdown tables. "peers suite" runs the workloads of
// applications instead, and "peers memory" counts reads under memory limits. It needs Linux. README.md gives the method.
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
		err = runParent()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func runParent() error {
	c, err := parseFlags(os.Args[1:])
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	results, err := runner{c, dir, os.Stderr}.run(ctx)
	fmt.Print(results.markdown()) // an interrupted run shows what it has
	if err != nil || c.plotFile == "" {
		return err
	}
	return c.plot(results, c.plotFile)
}

// A runner runs each stage on each engine, in a new process.
type runner struct {
	*config
	dir      string // holds the stores
	progress io.Writer
}

// run lets the engines take turns at each stage, so that a change in the machine's speed meets
// them all alike. A different engine goes first in each pass.
func (r runner) run(ctx context.Context) (*results, error) {
	results := &results{data: r.dataSpec, engines: r.engines}
	for _, st := range r.stages {
		table := results.tableFor(st)
		passes := 1
		if st.repeats {
			passes = r.passes
		}
		for turn := range passes * len(r.engines) {
			pass := turn / len(r.engines)
			e := r.engines[(pass+turn)%len(r.engines)]
			if !e.runs(st) {
				continue
			}
			out, err := r.runStage(ctx, e, st)
			if err != nil {
				return results, err
			}
			table.outcomes[e.name] = append(table.outcomes[e.name], out)
		}
	}
	return results, nil
}

// runStage gives the stage the store that it starts from, and removes what no other stage can use.
func (r runner) runStage(ctx context.Context, e engine, st stage) (outcome, error) {
	dir := filepath.Join(r.dir, e.loader()+"-"+st.name)
	if st.loaded {
		dir = filepath.Join(r.dir, e.loader()+"-"+loadStage.name)
		if err := r.prepareLoaded(ctx, e, dir); err != nil {
			return outcome{}, err
		}
	}
	out, err := r.spawn(ctx, job{e.name, st.name, dir, st.rowNames(), r.settings})
	if !st.setup.readsOnly && st.name != loadStage.name {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return out, err
}

// prepareLoaded loads a store, or reads one that is there, since the system may have dropped its pages.
func (r runner) prepareLoaded(ctx context.Context, e engine, dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return eachFile(dir, readFile)
	}
	_, err := r.spawn(ctx, job{Engine: e.loader(), Stage: loadStage.name, Dir: dir, settings: r.settings})
	return err
}

// spawn runs a job in a new process.
func (r runner) spawn(ctx context.Context, j job) (out outcome, err error) {
	start := time.Now()
	syscall.Sync() // so that the writeback of earlier stages does not slow this one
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
	fmt.Fprintf(r.progress, "%s, %s: %.1f s\n", j.Engine, j.Stage, time.Since(start).Seconds())
	return out, json.Unmarshal(printed, &out)
}
