// Kvcli reads, writes, inspects and serves a siftdb store from the shell.
//
// Usage:
//
//	kvcli [--db DIR] COMMAND
//
// Run "kvcli help" for the commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/escape"
)

const (
	exitOK          = 0
	exitAbsent      = 1
	exitError       = 2
	exitLoss        = 3   // repair has made a store, but not of everything
	exitInterrupted = 130 // the status that a shell reports after Ctrl-C
)

// errAbsent ends the program with exitAbsent. If a command returns it unwrapped,
// nothing is printed. If it is wrapped, the message is printed as usual.
var errAbsent = errors.New("not found")

// errLoss ends the program with exitLoss.
var errLoss = errors.New("keys may be lost or out of date")

func main() {
	// With SIGPIPE ignored, a write to a closed pipe returns an error instead of
	// killing the process, so the command can still close its store.
	signal.Ignore(syscall.SIGPIPE)
	root := newRootCommand()
	args := protectNegativeDelta(commandFirst(os.Args[1:]))
	root.SetArgs(args)
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) { warnOfRepeatedFlags(cmd, args) }
	os.Exit(exitStatus(root.Execute(), os.Stderr))
}

// exitStatus returns the exit status for err, and prints err as one line. It
// prints nothing for a closed pipe or an unwrapped errAbsent.
func exitStatus(err error, stderr io.Writer) int {
	if err == nil || isClosedPipe(err) {
		return exitOK
	}
	if errors.Is(err, siftdb.ErrKey) {
		err = fmt.Errorf("%w; --%s names a store's key, and kvcli rekey gives it one", err, keyFileFlag)
	}
	if err != errAbsent { //nolint:errorlint // only the unwrapped error is silent
		fmt.Fprintln(stderr, "kvcli:", escape.Line(describe(err)))
	}
	switch {
	case errors.Is(err, errAbsent):
		return exitAbsent
	case errors.Is(err, errLoss):
		return exitLoss
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	default:
		return exitError
	}
}

// describe returns the text of err for a user of the command line. It drops the
// library's prefix, and says "interrupted" in place of "context canceled".
func describe(err error) string {
	return strings.ReplaceAll(strings.TrimPrefix(err.Error(), "siftdb: "), context.Canceled.Error(), "interrupted")
}

// untilSignal returns a context that Ctrl-C or SIGTERM cancels. A command uses it
// if it must finish work or remove files before it exits. A second signal ends
// the process at once. Without untilSignal, the first signal does.
func untilSignal(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
