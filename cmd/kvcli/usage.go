package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// explainUsageErrors sets up cmd and its subcommands to report each mistake on
// the command line in one line that says how to correct it.
func explainUsageErrors(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(explainFlagError)
	if !cmd.Runnable() {
		// By default, cobra prints the help and exits with 0 for a mistyped subcommand.
		cmd.Args = cobra.ArbitraryArgs
		cmd.FParseErrWhitelist.UnknownFlags = true // They are the flags of the mistyped command.
		cmd.SuggestionsMinimumDistance = 2
		cmd.RunE = helpOrSuggest
	} else if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		explainUsageErrors(sub)
	}
}

// commandFirst moves the command's name ahead of any flags that precede it.
// Otherwise cobra would read "stats" as the value of --json in "kvcli --json stats".
func commandFirst(args []string) []string {
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return args
	}
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if strings.HasPrefix(arg, "-") {
			continue
		}
		// Parsing changes the values of flags, so each attempt uses a new command tree.
		cmd, _, err := newRootCommand().Find(args[i:])
		if err != nil || cmd.Parent() == nil || cmd.ParseFlags(args[:i]) != nil || cmd.Flags().NArg() > 0 {
			continue
		}
		path := strings.Fields(cmd.CommandPath())[1:]
		if rest := args[i:]; len(rest) >= len(path) && slices.Equal(rest[:len(path)], path) {
			return slices.Concat(path, args[:i], rest[len(path):])
		}
	}
	return args
}

func helpOrSuggest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := suggestions(cmd, args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q; see %s --help", args[0], cmd.CommandPath())
}

// suggestions returns the subcommands that the user may have meant, each once. A
// command that lists the word as a synonym is preferred to any with a similar spelling.
func suggestions(cmd *cobra.Command, word string) []string {
	var names []string
	for _, sub := range cmd.Commands() {
		if slices.Contains(sub.SuggestFor, strings.ToLower(word)) {
			names = append(names, sub.Name())
		}
	}
	if names == nil {
		return cmd.SuggestionsFor(word)
	}
	return names
}

// warnOfRepeatedFlags warns of each flag that takes one value but has several
// different ones in args. It does not print them, because they may be secret.
func warnOfRepeatedFlags(cmd *cobra.Command, args []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(cmd.Flags())
	previous, warned := map[string]string{}, map[string]bool{}
	// ParseAll leaves it to the function to set the flags, so their values do not
	// change. Cobra has already reported any error in args.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		_, isList := flag.Value.(pflag.SliceValue)
		isList = isList || flag.Value.Type() == "stringToString"
		if old, given := previous[flag.Name]; given && old != value && !isList && !warned[flag.Name] {
			warned[flag.Name] = true
			warn(cmd, fmt.Sprintf("--%s is given more than once; only the last one is used", flag.Name))
		}
		previous[flag.Name] = value
		return nil
	})
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("%w; put -- before an argument that starts with a dash", err)
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
