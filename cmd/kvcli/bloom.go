package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/cli/filterfile"
	"github.com/siftdb/siftdb/internal/cli/importer"
	"github.com/siftdb/siftdb/internal/cli/sizing"
	"github.com/siftdb/siftdb/internal/text/escape"
)

func newBloomCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bloom",
		Short: "Size, build and use Bloom filters, without a store",
		Long: `Size, build and use Bloom filters, without a store.

Each line of input is a key, byte for byte, and so is an empty line. With no FILE,
or with -, standard input is read. A file may be gzipped (.gz). Text is UTF-8, or
UTF-16 with a byte-order mark, unless --encoding names another. Lines end in LF or
CRLF, or in CR alone if the first 64 KiB have no LF. A line may have up to 64 MiB.

Printed lines end in LF. Their control bytes are escaped only on a terminal.

A FILTER of - is standard input or output. A filter's file is replaced atomically,
and a file that is not a filter is never replaced.`,
		Example: `  kvcli bloom calc --keys 10M --rate 1%
  kvcli bloom build blocked.txt -o blocked.bloom
  kvcli bloom test blocked.bloom visitors.txt
  tail -f urls.log | kvcli bloom dedupe --state seen.bloom`,
	}
	build := newBloomBuildCommand(g)
	cmd.AddCommand(
		newBloomCalcCommand(),
		build,
		newBloomTestCommand(g),
		newBloomInfoCommand(),
		newBloomMergeCommand(),
		newBloomDedupeCommand(g),
	)
	g.store.ignoreIn(cmd.Commands())
	build.PreRun = func(*cobra.Command, []string) { g.store.warnOfIgnored(build, "filter-kind") }
	return cmd
}

// bloomInput returns an Input that reads the named files, or standard input if there are none.
func bloomInput(cmd *cobra.Command, g *globals, text inputFlags, files []string) filterfile.Input {
	if len(files) == 0 {
		files = []string{"-"}
	}
	return filterfile.Input{
		Files: files, Stdin: cmd.InOrStdin(), Encoding: text.encoding, Trim: text.trim, Hex: g.hex,
		Warn: func(err error) {
			if errors.Is(err, filterfile.ErrUntrimmed) {
				err = fmt.Errorf("%w; to ignore it, add --trim", err)
			}
			bloomNote(cmd, importer.Advise(err).Error())
		},
	}
}

func bloomOutput(cmd *cobra.Command) filterfile.Output {
	return filterfile.Output{W: cmd.OutOrStdout(), Escape: isTerminal(cmd.OutOrStdout())}
}

func bloomNote(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "kvcli:", escape.Line(message))
}

// withLoader adds the --max-memory flag to cmd, and makes cmd call run with a
// Loader that has that limit.
func withLoader(cmd *cobra.Command, run func(l filterfile.Loader, args []string) error) {
	limit := cmd.Flags().String("max-memory", "1GiB", "refuse a filter whose memory exceeds its file's size by more than `SIZE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bits, err := sizing.Bits(*limit)
		if err == nil && !strings.HasSuffix(*limit, "B") {
			err = errors.New("give a unit of bytes, as in 4GiB")
		}
		if err != nil {
			return fmt.Errorf("--max-memory %q: %w", *limit, err)
		}
		err = run(filterfile.Loader{Stdin: cmd.InOrStdin(), MaxBytes: int64(bits / 8)}, args)
		if _, ok := errors.AsType[*filterfile.LimitError](err); ok {
			return fmt.Errorf("%w; raise it with --max-memory", err)
		}
		return err
	}
}

// writeFilter writes the filter that produce returns to path, or to standard
// output if path is "-". It checks the destination before it calls produce.
func writeFilter(cmd *cobra.Command, path string, produce func() (bloom.Set, error)) error {
	toStdout := path == "-"
	if toStdout && isTerminal(cmd.OutOrStdout()) {
		return errors.New("a filter is binary; name a file with -o, or redirect the output")
	}
	if !toStdout {
		if err := filterfile.CheckTarget(path); err != nil {
			return err
		}
	}
	filter, err := produce()
	if err != nil {
		return err
	}
	if toStdout {
		return filterfile.Write(cmd.OutOrStdout(), filter)
	}
	// Catch Ctrl-C while saving, so that no temporary file is left behind.
	_, stop := untilSignal(cmd)
	defer stop()
	return filterfile.Save(path, filter)
}
