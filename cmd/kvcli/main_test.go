package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kvcli": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"damage":   scriptDamage,
			"exits":    scriptExits,
			"unescape": scriptUnescape,
		},
		Setup: func(env *testscript.Env) error {
			// The race detector otherwise sleeps for a second in every process.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// scriptExits is "exits STATUS PROGRAM ARG...": exec, with an exact exit status.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptDamage is "damage PATTERN": it flips the first byte of each file that matches.
func scriptDamage(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	for _, path := range paths {
		data := []byte(ts.ReadFile(path))
		data[0] ^= 0xff
		ts.Check(os.WriteFile(path, data, 0o600))
	}
}

// scriptUnescape is "unescape FILE TEXT": it writes TEXT, with Go's escapes, to FILE.
func scriptUnescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

func TestEachKindOfErrorHasItsStatusAndAtMostOneLine(t *testing.T) {
	for _, test := range []struct {
		err    error
		status int
		stderr string
	}{
		{nil, 0, ""},
		{errAbsent, 1, ""},
		{fmt.Errorf("a: %w", errAbsent), 1, "kvcli: a: not found\n"},
		{errors.Join(errors.New("one"), errors.New("\x1b[2Jtwo")), 2, `kvcli: one; \x1b[2Jtwo` + "\n"},
		{fmt.Errorf("import: %w", context.Canceled), 130, "kvcli: import: interrupted\n"},
	} {
		var stderr bytes.Buffer
		assert.Equal(t, test.status, exitStatus(test.err, &stderr))
		assert.Equal(t, test.stderr, stderr.String())
	}
}
