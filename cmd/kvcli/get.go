package main

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/escape"
)

func newGetCommand(g *globals) *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:   "get KEY",
		Short: "Print a key's value",
		Long: `Print a key's value and a newline. The exit status is 1 if the key is absent.

On a terminal, control bytes other than tab and newline are shown as escapes.`,
		Example: `  kvcli get greeting
  kvcli get logo --raw > logo.png`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			value, err := lookUp(g, cmd, args[0], siftdb.Reader.Get)
			switch {
			case err != nil:
				return err
			case raw:
			case g.hex:
				value = append(hex.AppendEncode(nil, value), '\n')
			case isTerminal(cmd.OutOrStdout()):
				value = append(escape.Text(value), '\n')
			default:
				value = append(value, '\n')
			}
			_, err = cmd.OutOrStdout().Write(value)
			return err
		},
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "print the value's exact bytes and no newline")
	return cmd
}

// lookUp calls read for the key that was typed. If that is absent, its error wraps errAbsent.
func lookUp[T any](g *globals, cmd *cobra.Command, typed string, read func(siftdb.Reader, []byte) (T, error)) (result T, _ error) {
	key, err := g.parseKey(typed)
	if err != nil {
		return result, err
	}
	err = g.withStore(cmd, readOnly, func(db *siftdb.DB) (err error) {
		g.warnOfEscapedKeys(cmd, db, typed)
		result, err = read(g.view(db), key)
		return err
	})
	if errors.Is(err, siftdb.ErrNotFound) {
		err = fmt.Errorf("key %.80q %w", typed, errAbsent)
	}
	return result, err
}
