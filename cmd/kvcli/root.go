package main

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// globals holds the flags that every command accepts.
type globals struct {
	dir     string
	hex     bool
	escaped bool   // only the commands that take a key or a range define this flag
	bucket  string // likewise; empty for the whole store
	store   storeFlags
}

func newRootCommand() *cobra.Command {
	g := new(globals)
	root := &cobra.Command{
		Use:   "kvcli",
		Short: "Read, write and inspect a siftdb store",
		Long: `Read, write and inspect a siftdb store.

The exit status is 0 on success, 1 if a key is absent and 2 for an error.
It is 3 if repair has made a store in which keys may be lost or out of date.`,
		Example: `  kvcli put greeting hello
  kvcli get greeting
  kvcli --db people import people.csv --key email
  kvcli bench`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&g.dir, "db", cmp.Or(os.Getenv("KVCLI_DB"), "kvdata"), "the store's folder, `DIR`; also $KVCLI_DB")
	flags.BoolVar(&g.hex, "hex", false, "read and print keys and values as hexadecimal")
	_ = root.MarkPersistentFlagDirname("db") // fails only for an unknown flag
	addStoreFlags(root, g.store.define())
	addGroup(root, "Keys and values:", newPutCommand(g), newGetCommand(g), newTTLCommand(g), newAddCommand(g), newDeleteCommand(g),
		newScanCommand(g), newBucketsCommand(g), newImportCommand(g), newExportCommand(g), newWatchCommand(g))
	addGroup(root, "The store:", newStatsCommand(g), newExplainCommand(g), newCompactCommand(g), newBackupCommand(g),
		newRestoreCommand(g), newVerifyCommand(g), newRepairCommand(g), newRekeyCommand(g))
	root.AddCommand(newBenchCommand(g))
	root.AddCommand(newBloomCommand(g))
	root.AddCommand(newServeCommand(g), newClusterCommand(g))

	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "put", "get", "ttl", "add", "delete", "scan", "export", "watch", "stats", "explain", "compact":
			g.defineEscaped(cmd)
			g.defineBucket(cmd)
		case "import":
			g.defineBucket(cmd)
		}
	}

	root.InitDefaultCompletionCmd()
	explainUsageErrors(root)
	checkHelpTopics(root)
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
