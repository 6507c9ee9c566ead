package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An outcome is what a command printed, and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

// execute runs a command in the test's own process, so a panic fails the test.
func execute(args ...string) outcome {
	var stdout, stderr bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := exitStatus(root.Execute(), &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

func mustExecute(t *testing.T, args ...string) string {
	t.Helper()
	o := execute(args...)
	require.Zero(t, o.status, o.stderr)
	return o.stdout
}

// damages are the ways to damage a file's bytes. A result of nil removes the file.
var damages = map[string]func([]byte) []byte{
	"first byte flipped":  func(data []byte) []byte { return flipped(data, 0) },
	"middle byte flipped": func(data []byte) []byte { return flipped(data, len(data)/2) },
	"last byte flipped":   func(data []byte) []byte { return flipped(data, len(data)-1) },
	"cut in half":         func(data []byte) []byte { return data[:len(data)/2] },
	"emptied":             func([]byte) []byte { return []byte{} },
	"removed":             func([]byte) []byte { return nil },
}

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 0x10
	return data
}

func damageFile(t *testing.T, path string, damage func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	if data = damage(data); data != nil {
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

// requireError checks that a command has failed with one line of error.
func requireError(t *testing.T, o outcome, command string) {
	t.Helper()
	require.Contains(t, []int{exitError, exitLoss}, o.status, "%s: %v", command, o)
	require.Regexp(t, `\Akvcli: .+\n\z`, o.stderr, command)
}

// storeOfEachKindOfFile returns a closed store that has a table, a value file and a log with commits.
func storeOfEachKindOfFile(t *testing.T) string {
	dir := t.TempDir()
	for _, command := range []string{"put a 1 --until 2999-01-01T00:00:00Z", "put large " + strings.Repeat("v", 5000), "put k 2 --bucket b", "compact", "put z 3"} {
		mustExecute(t, append(strings.Fields(command), "--db", dir)...)
	}
	return dir
}

func TestNoCommandGivesAWrongResultForADamagedStore(t *testing.T) {
	whole := storeOfEachKindOfFile(t)
	rows, right := mustExecute(t, "--db", whole, "export"), map[string]string{}
	for _, command := range []string{"get a", "get large", "get z", "scan", "scan --count", "buckets", "export"} {
		right[command] = mustExecute(t, append(strings.Fields(command), "--db", whole)...)
	}
	for _, pattern := range []string{"MANIFEST", "*.table", "*.values", "*.wal"} {
		for name, damage := range damages {
			t.Run(pattern+" "+name, func(t *testing.T) {
				t.Chdir(t.TempDir())
				require.NoError(t, os.CopyFS("damaged", os.DirFS(whole)))
				paths, err := filepath.Glob(filepath.Join("damaged", pattern))
				require.NoError(t, err)
				require.Len(t, paths, 1)
				damageFile(t, paths[0], damage)

				requireError(t, execute("--db", "damaged", "verify"), "verify")
				for command, want := range right {
					if o := execute(append(strings.Fields(command), "--db", "damaged")...); o.status != exitOK || o.stdout != want {
						requireError(t, o, command)
					}
				}
				for copied, command := range map[string]string{
					"updated": "--db damaged backup --update updated", "linked": "--db damaged backup linked",
					"restored": "--db restored restore damaged", "repaired": "--db damaged repair --to repaired",
				} {
					if o := execute(strings.Fields(command)...); o.status != exitOK {
						requireError(t, o, command)
					} else {
						assert.Equal(t, outcome{stdout: rows}, execute("--db", copied, "export"), command)
					}
				}
			})
		}
	}
}

func TestARepairThatSalvagesNothingShowsTheLoss(t *testing.T) {
	whole := storeOfEachKindOfFile(t)
	for name, damage := range map[string]func([]byte) []byte{"emptied": damages["emptied"], "zeroed": func(data []byte) []byte { return make([]byte, len(data)) }} {
		for _, pattern := range []string{"*", "0*"} {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(whole)))
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			require.NoError(t, err)
			for _, path := range paths {
				damageFile(t, path, damage)
			}
			o := execute("--db", dir, "repair", "--to", t.TempDir())
			assert.Contains(t, o.stdout, "Salvaged 0 keys", name)
			assert.Equal(t, exitLoss, o.status, name)
		}
	}
}

func TestNoCommandAcceptsADamagedFilterOrArchive(t *testing.T) {
	t.Chdir(t.TempDir())
	var keys bytes.Buffer
	for i := range 200 {
		fmt.Fprintln(&keys, i)
	}
	var archive bytes.Buffer
	packer := gzip.NewWriter(&archive)
	_, err := packer.Write(keys.Bytes())
	require.NoError(t, errors.Join(err, packer.Close(), os.WriteFile("keys", keys.Bytes(), 0o600)))
	mustExecute(t, "bloom", "build", "keys", "-o", "whole")
	for name, damage := range damages {
		for _, kind := range []string{"bloom", "ribbon"} {
			require.NoError(t, os.RemoveAll("filter"))
			mustExecute(t, "bloom", "build", "keys", "-o", "filter", "--filter-kind", kind)
			damageFile(t, "filter", damage)
			for _, command := range []string{"bloom info filter", "bloom test filter keys", "bloom merge whole filter -o merged"} {
				requireError(t, execute(strings.Fields(command)...), name+": "+command)
			}
		}
		require.NoError(t, os.WriteFile("keys.gz", archive.Bytes(), 0o600))
		damageFile(t, "keys.gz", damage)
		for _, command := range []string{"--db db import keys.gz", "bloom build keys.gz -o built", "bloom test whole keys.gz", "bloom dedupe keys.gz", "bench --keys keys.gz"} {
			requireError(t, execute(strings.Fields(command)...), name+": "+command)
		}
	}
}
