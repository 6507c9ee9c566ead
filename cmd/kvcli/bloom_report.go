package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/cli/filterfile"
	"github.com/siftdb/siftdb/internal/cli/sizing"
)

func newBloomCalcCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calc",
		Short: "Work out a filter's keys, rate, bits and probes from one another",
		Long: `Work out a filter's keys, rate, bits and probes from one another.

Give at least two of --keys, --rate and --bits. If you give all three, the rate
is only checked, and the rate shown is the one that the keys and bits give.

The textbook column is the classic Bloom filter. The siftdb column is the one
that siftdb builds. It keeps a key's bits within one or a few cache lines,
which is faster and takes a little more memory, in multiples of 512 bits.
The last line gives the size of a Ribbon filter, to which no key can be added.`,
		Example: `  kvcli bloom calc --keys 10M --rate 1%
  kvcli bloom calc --bits 16MiB --rate 1e-6
  kvcli bloom calc -n 1M -m 8Mbit -k 3`,
		Args: cobra.ExactArgs(0),
	}
	var given sizing.Given
	flags := cmd.Flags()
	flags.StringVarP(&given.Keys, "keys", "n", "", "the number of keys, `N`, such as 10M")
	flags.StringVarP(&given.Rate, "rate", "p", "", "the false-positive rate, `P`, such as 1%, 0.01 or 1/100")
	flags.StringVarP(&given.Bits, "bits", "m", "", "the size, `M`, in bits or with a unit such as 16MiB")
	flags.StringVarP(&given.Probes, "probes", "k", "", "the bits that each key sets, `K`")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := given.Calculate()
		if err != nil {
			return err
		}
		if answer.Warning != "" {
			bloomNote(cmd, answer.Warning)
		}
		if *asJSON {
			sizes := map[string]bloom.Sizing{"textbook": answer.Textbook, "siftdb": answer.Filter}
			if answer.Ribbon.Bits > 0 {
				sizes["ribbon"] = answer.Ribbon
			}
			return printJSON(cmd.OutOrStdout(), sizes)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
		for _, row := range answer.Table() {
			fmt.Fprintf(table, "%s\t%s\t%s\n", row[0], row[1], row[2])
		}
		for _, reason := range answer.Reasons() {
			fmt.Fprintf(table, "\n%s\n", reason)
		}
		if note := answer.RibbonNote(); note != "" {
			fmt.Fprintf(table, "\n%s\n", note)
		}
		return table.Flush()
	}
	return cmd
}

func newBloomInfoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info FILTER",
		Short: "Check a filter file and show its size, keys and present rate",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	withLoader(cmd, func(l filterfile.Loader, args []string) error {
		set, err := l.Load(args[0])
		if err != nil {
			return err
		}
		info, err := filterfile.Describe(set)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), info)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
		fmt.Fprintf(table, "kind\t%s\nkeys\tabout %s\n", info.Kind, sizing.FormatCount(info.Keys))
		fmt.Fprintf(table, "rate\t%s\n", sizing.FormatRate(info.Rate))
		if info.MaxRate != 0 {
			fmt.Fprintf(table, "stays under\t%s\n", sizing.FormatRate(info.MaxRate))
		}
		fmt.Fprintf(table, "bits\t%s\n", sizing.FormatCount(info.Bits))
		if info.Probes != 0 {
			fmt.Fprintf(table, "probes\t%d\n", info.Probes)
		}
		fmt.Fprintf(table, "seed\t%d\nmemory\t%s\n", info.Seed, sizing.FormatMemory(info.Bits))
		fmt.Fprintf(table, "encoded\t%s\n", sizing.FormatMemory(8*uint64(info.EncodedBytes)))
		return table.Flush()
	})
	return cmd
}
