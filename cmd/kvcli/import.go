package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/cli/importer"
	"github.com/siftdb/siftdb/internal/cli/memlimit"
	"github.com/siftdb/siftdb/internal/cli/report"
	"github.com/siftdb/siftdb/internal/cli/textfile"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
)

func newImportCommand(g *globals) *cobra.Command {
	options := importer.Options{NoTTL: []byte(diskbloom.PagePrefix)}
	var text inputFlags
	var prefix string
	var mode importMode
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Load CSV, TSV, JSON or plain lines",
		Long: `Load CSV, TSV, JSON or plain lines from a file, a .gz file or, given -,
standard input. If rows have the same key, the last one is kept, and the summary
counts them.

Without --key, each row of CSV or TSV is a key and a value, and there is no
header. JSON is an array of objects, or objects one after another, with the
fields that export writes. A plain line is a key with an empty value.

With --key NAME, the header is the first row with that name. The value is the
column that --value names, or else the whole row as a JSON object. In JSON,
--key and --value name fields.

A bad row stops the import. The rows before it stay stored, and it is safe to run
the import again. A row that is valid but may be a mistake causes a warning.

With --atomic, all the rows are stored at once, or none is. They are sorted on
disk first, which is also the quickest way to load a large file. --replace is
--atomic, and in the same step deletes all else in --bucket or under --prefix.`,
		SuggestFor: []string{"load", "restore"},
		Example: `  kvcli import pairs.tsv
  kvcli import people.csv --key email
  kvcli import prices.csv --separator ';' --key 1 --value 3
  kvcli import excel.csv --key id --value name --encoding windows-1252 --trim
  kvcli import countries.json --key code
  kvcli import events.jsonl.gz --key id --bucket events
  kvcli import rates.csv --key code --value rate --bucket rates --replace
  kvcli --db old export | kvcli --db new import -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Prefix, err = g.parseBytes(prefix); err != nil {
				return err
			}
			if mode.replace && g.bucket == "" && len(options.Prefix) == 0 {
				return errors.New("--replace needs --bucket or --prefix, to say which keys it replaces")
			}
			options.Hex, options.Trim, options.Bucket = g.hex, text.trim, g.bucket
			options.Warn = warnWithAdvice(cmd)
			return g.runImport(cmd, args[0], text.encoding, options, mode)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&options.Format), "format", "", "`F` is csv, tsv, json, jsonl or lines (default: by extension)")
	flags.StringVar(&options.Key, "key", "", "the key's `COLUMN`: a name, or with no header a number")
	flags.StringVar(&options.Value, "value", "", "the value's `COLUMN` (default: the whole row as JSON)")
	flags.StringVar(&options.Separator, "separator", "", "the `CHAR` between columns, such as ';' or '\\t'")
	flags.BoolVar(&options.NoQuotes, "no-quotes", false, "take double quotes as ordinary characters")
	flags.Var((*ttlFlag)(&options.TTL), "ttl", "expire rows with no expiry of their own after `TIME`")
	flags.StringVar(&prefix, "prefix", "", "put `P` before each key")
	flags.BoolVar(&mode.atomic, "atomic", false, "store all the rows at once, or none")
	flags.BoolVar(&mode.replace, "replace", false, "as --atomic, and delete the other keys of --bucket or --prefix")
	text.define(cmd, "cell or line, outside quotes")
	completeWith(cmd, "format", "csv", "tsv", "json", "jsonl", "lines")
	return cmd
}

// An importMode says how the rows are committed. Replace implies atomic.
type importMode struct{ atomic, replace bool }

func (g *globals) runImport(cmd *cobra.Command, name string, encoding textfile.Encoding, options importer.Options, mode importMode) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	cmd.SetContext(ctx)
	start := time.Now()
	file, err := encoding.Open(ctx, name, cmd.InOrStdin())
	if err != nil {
		return err
	}
	defer file.Close()
	memory := memlimit.Current()
	options.MaxMemory, options.SaveMemory = g.store.memoryForData(memory), g.store.options.MemoryLimit > 0
	// Near the limit, garbage must be collected before more memory is requested.
	debug.SetMemoryLimit(min(memory.Available, debug.SetMemoryLimit(-1)))
	rows, err := importer.NewReader(file.Name, file, options)
	if err != nil {
		return importError(err, memory, 0)
	}
	var summary importer.Summary
	err = g.withStore(cmd, changeOrCreate, func(db *siftdb.DB) (err error) {
		if mode.atomic || mode.replace {
			summary, err = ingestRows(cmd, db, file, rows, mode.replace)
			return err
		}
		defer showProgress(cmd, func() string { return importProgress(file) })()
		summary, err = rows.Load(db)
		return err
	})
	if err != nil {
		return importError(err, memory, summary.Rows)
	}
	return printLine(cmd, importSummary(summary, time.Since(start)))
}

// ingestRows stores the rows in one commit. It shows the progress of reading the file, and then that of merging the sorted runs.
func ingestRows(cmd *cobra.Command, db *siftdb.DB, file *textfile.File, rows *importer.Reader, replace bool) (summary importer.Summary, _ error) {
	var filled atomic.Pointer[siftdb.Ingestion]
	defer showProgress(cmd, func() string {
		if in := filled.Load(); in != nil {
			return mergeProgress(private.API.Merged(in))
		}
		return importProgress(file)
	})()
	before := db.Position()
	err := db.Ingest(cmd.Context(), func(in *siftdb.Ingestion) (err error) {
		defer filled.Store(in)
		summary, err = rows.Ingest(in, replace)
		return err
	})
	if db.Position() == before {
		summary.Rows = 0
	}
	return summary, err
}

func mergeProgress(done, total int64) string {
	if total == 0 {
		return "committing"
	}
	return "sorting: " + progressBar(done, total)
}

// warnWithAdvice returns a function that prints a warning of an importer.Reader,
// with the flags that could correct it.
func warnWithAdvice(cmd *cobra.Command) func(error) {
	return func(err error) { warn(cmd, importer.Advise(err).Error()) }
}

func importError(err error, memory memlimit.Limit, stored int64) error {
	if errors.Is(err, importer.ErrMemory) {
		err = fmt.Errorf("%w: only %s", err, memory)
	}
	return fmt.Errorf("%w (%s stored)", importer.Advise(err), report.Count(stored, "row"))
}

func importProgress(file *textfile.File) string {
	done := humanize.IBytes(uint64(file.Offset()))
	if file.Size <= 0 {
		return "importing: " + done
	}
	return fmt.Sprintf("importing: %s %s of %s", progressBar(file.Offset(), file.Size), done, humanize.IBytes(uint64(file.Size)))
}

func importSummary(summary importer.Summary, took time.Duration) string {
	line := fmt.Sprintf("Imported %s (%s) in %s", report.Count(summary.Rows, "row"), summary.Format, took.Round(time.Millisecond))
	if summary.Expired > 0 {
		line += fmt.Sprintf("; %d had already expired", summary.Expired)
	}
	if summary.Skipped > 0 {
		line += fmt.Sprintf("; skipped %s above the header or repeating it", report.Count(summary.Skipped, "row"))
	}
	if repeats := summary.Repeats; repeats.Rows > 0 {
		qualifier := map[importer.Accuracy]string{importer.Estimate: "about ", importer.LowerBound: "at least "}[repeats.Accuracy]
		line += fmt.Sprintf("; %s%s repeated an earlier row's key and replaced its value", qualifier, report.Count(repeats.Rows, "row"))
	}
	if summary.Short > 0 {
		line += fmt.Sprintf("; %s lacked columns that were not needed", report.Count(summary.Short, "row"))
	}
	if summary.Separator != "" {
		line += "; the separator was " + importer.QuoteSeparator(summary.Separator)
	}
	return line + "."
}
