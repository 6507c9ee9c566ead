package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
)

func newTTLCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "ttl KEY",
		Short: "Print when a key expires",
		Long: `Print the time that a key has left, a tab and its expiry, or else "never".
The exit status is 1 if the key is absent.`,
		SuggestFor: []string{"expiry", "expires"},
		Example:    "  kvcli ttl session:42",
		Args:       cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			expiry, err := lookUp(g, cmd, args[0], siftdb.Reader.Expiry)
			switch {
			case err != nil:
				return err
			case expiry.IsZero():
				return printLine(cmd, "never")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\t%s\n", timeLeft(time.Now(), expiry), expiry.UTC().Format(time.RFC3339Nano))
			return err
		},
	}
}

// timeLeft returns the whole seconds until expiry, as in "29d23h59m58s". It counts the
// days itself, since a time.Duration holds only 292 years.
func timeLeft(now, expiry time.Time) string {
	const secondsPerDay = 24 * 60 * 60
	seconds := max(expiry.UnixMilli()-now.UnixMilli(), 0) / 1000
	days, rest := seconds/secondsPerDay, time.Duration(seconds%secondsPerDay)*time.Second
	if days == 0 {
		return rest.String()
	}
	return fmt.Sprintf("%dd%s", days, rest)
}
