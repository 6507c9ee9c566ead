package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb/bench"
	"github.com/siftdb/siftdb/internal/cli/importer"
	"github.com/siftdb/siftdb/internal/cli/report"
	"github.com/siftdb/siftdb/internal/text/escape"
)

type benchFlags struct {
	config               bench.Config
	keys, absent, report string
	text                 inputFlags
	asJSON               bool
}

func newBenchCommand(g *globals) *cobra.Command {
	var flags benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the disk reads that filters save",
		Long: `Measure the disk reads that filters save, with no filter, with uniform Bloom
filters, with the default and with Ribbon filters, all in the same memory. Then
measure scans, with prefix filters and with range filters. It works in a
temporary folder and never touches your store. Of the store's flags, only
--bits-per-key and --range-bits-per-key apply; the latter is 16 unless given.`,
		SuggestFor: []string{"benchmark"},
		Example: `  kvcli bench
  kvcli bench --generate 3000000 --bits-per-key 12
  kvcli bench --device
  kvcli bench --keys english.txt --absent german.txt --report reads.html`,
		Args: cobra.ExactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return g.runBench(cmd, flags) },
	}
	cmd.Flags().StringVar(&flags.keys, "keys", "", "load the keys in `FILE`, one a line")
	cmd.Flags().IntVar(&flags.config.Generate, "generate", 200_000, "load `N` generated keys")
	cmd.Flags().StringVar(&flags.absent, "absent", "", "take the absent keys from `FILE`, one a line")
	flags.text.define(cmd, "line")
	cmd.Flags().IntVar(&flags.config.Lookups, "lookups", 100_000, "at most `N` lookups for each figure")
	cmd.Flags().BoolVar(&flags.config.Device, "device", false, "also time lookups whose reads reach the disk (Linux)")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&flags.report, "report", "", "write plots to `FILE`.html, or the first to FILE.svg")
	cmd.MarkFlagsMutuallyExclusive("keys", "generate")
	return cmd
}

func (g *globals) runBench(cmd *cobra.Command, flags benchFlags) (err error) {
	ctx, stop := untilSignal(cmd)
	defer stop()
	if err := flags.check(); err != nil {
		return err
	}
	g.store.warnOfIgnored(cmd, "bits-per-key", "range-bits-per-key")
	config := flags.config
	config.BitsPerKey, config.Sweep, config.Ribbon = g.store.filter.BitsPerKey, flags.report != "", true
	if g.store.set.Changed("range-bits-per-key") {
		config.RangeBitsPerKey = cmp.Or(g.store.filter.RangeBitsPerKey, -1)
	}
	if config.Keys, err = g.readKeys(ctx, cmd, flags.keys, flags.text); err != nil {
		return err
	}
	if config.Absent, err = g.readKeys(ctx, cmd, flags.absent, flags.text); err != nil {
		return err
	}
	var step atomic.Value
	step.Store("preparing keys")
	config.Progress = func(now string) { step.Store(now) }
	stopProgress := showProgress(cmd, func() string { return step.Load().(string) })
	result, err := bench.Run(ctx, config)
	stopProgress()
	if err != nil {
		return err
	}
	// The report is written first, so that a closed pipe cannot hide its error.
	// The result is printed even if the report failed.
	reportErr := flags.writeReport(result)
	return cmp.Or(reportErr, printResult(cmd.OutOrStdout(), flags.asJSON, result, report.Bench))
}

// check finds bad flags before the long run, so that they do not fail after it.
func (f benchFlags) check() error {
	if f.config.Generate < 1 || f.config.Lookups < 1 {
		return errors.New("--generate and --lookups must be at least 1")
	}
	if f.report == "" {
		return nil
	}
	if !slices.Contains([]string{".html", ".htm", ".svg"}, strings.ToLower(filepath.Ext(f.report))) {
		return fmt.Errorf("--report %s: the name must end in .html or .svg", f.report)
	}
	_, err := os.Stat(filepath.Dir(f.report))
	return err
}

func (f benchFlags) writeReport(result *bench.Result) error {
	if f.report == "" {
		return nil
	}
	if strings.EqualFold(filepath.Ext(f.report), ".svg") {
		return os.WriteFile(f.report, []byte(report.ReadsPlot(result)), 0o666)
	}
	source := "generated"
	if f.keys != "" {
		source = filepath.Base(f.keys)
	}
	if f.absent != "" {
		source += ", with absent keys from " + filepath.Base(f.absent)
	}
	return os.WriteFile(f.report, []byte(report.Page(result, escape.Line(source))), 0o666)
}

// readKeys returns the lines of the named file that are not blank, or nil if there is no name.
func (g *globals) readKeys(ctx context.Context, cmd *cobra.Command, name string, text inputFlags) ([][]byte, error) {
	if name == "" {
		return nil, nil
	}
	file, err := text.encoding.Open(ctx, name, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := importer.NewReader(file.Name, file, importer.Options{
		Format: importer.Lines, Hex: g.hex, Trim: text.trim, Warn: warnWithAdvice(cmd),
	})
	if err != nil {
		return nil, importer.Advise(err)
	}
	keys, err := rows.Keys()
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("%s has no keys", file.Name)
	}
	return keys, importer.Advise(err)
}
