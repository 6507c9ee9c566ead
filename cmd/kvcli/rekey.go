package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/cli/textfile"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

const (
	keyFileFlag = "encryption-key-file"
	keyAdvice   = "a key file holds 64 hexadecimal digits; make one with: openssl rand -hex 32 > FILE"
	// maxKeyFileBytes leaves room for any white space around a key.
	maxKeyFileBytes = 4 << 10
)

// loadKey gives the options the key that the flag or the environment names. It reads the file once, since that may be a pipe.
func (s *storeFlags) loadKey(cmd *cobra.Command) (err error) {
	name := cmp.Or(s.keyFile, os.Getenv("KVCLI_ENCRYPTION_KEY_FILE"))
	if s.set.Changed(keyFileFlag) && s.keyFile == "" { // as from a variable that is not set
		return errors.New("--" + keyFileFlag + " is empty; " + keyAdvice)
	}
	if name != "" && !s.keyLoaded {
		s.options.EncryptionKey, err = readKeyFile(cmd, name)
		s.keyLoaded = err == nil
	}
	return err
}

// key returns what loadKey has read, for the engine's own calls.
func (s *storeFlags) key() *crypt.Key {
	key, _ := crypt.NewKey(s.options.EncryptionKey) // Open reports the same error
	return key
}

// readKeyFile returns the key in a file. No error shows any of the file's content.
func readKeyFile(cmd *cobra.Command, name string) ([]byte, error) {
	file, err := textfile.Open(cmd.Context(), name, cmd.InOrStdin())
	if err != nil && parseKey([]byte(name)) != nil {
		return nil, errors.New("that seems to be a key, which others can see among a command's arguments; give the name of a file that holds it")
	} else if err != nil {
		return nil, fmt.Errorf("%w; %s", err, keyAdvice)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes+1))
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable || cmd.Context().Err() != nil {
		return nil, fmt.Errorf("%w; %s", cmp.Or(cmd.Context().Err(), err), keyAdvice)
	}
	key := parseKey(text)
	if key == nil || err != nil || len(text) > maxKeyFileBytes {
		return nil, fmt.Errorf("%s does not hold a key; %s", file.Name, keyAdvice)
	}
	return key, nil
}

// parseKey returns nil unless text is a key, with any white space around it.
func parseKey(text []byte) []byte {
	key, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(key) != crypt.KeyBytes {
		return nil
	}
	return key
}

func newRekeyCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "rekey NEW_FILE",
		Short: "Encrypt the store, or replace its key",
		Long: `Rewrite the store with the key in NEW_FILE. Give its present key, if it has one, with
--encryption-key-file. A key file holds 64 hexadecimal digits. A lost key is lost data.

If this is interrupted, keep both keys and run it again. Backups keep the old key, and the
next one needs a new folder. For a cluster, stop all members and run it on each one's folder.`,
		SuggestFor: []string{"encrypt", "rotate"},
		Example: `  openssl rand -hex 32 > new.key
  kvcli rekey new.key
  kvcli --encryption-key-file new.key rekey newer.key`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := readKeyFile(cmd, args[0])
			if err != nil {
				return err
			}
			rekey := g.rekeyStore
			if cluster.IsMember(nil, g.dir) {
				rekey = g.rekeyMember
			}
			if err := rekey(cmd, key); err != nil {
				return err
			}
			return printLine(cmd, fmt.Sprintf("%s now opens only with the key in %s.", g.dir, args[0]))
		},
	}
}

func rekeyStatus() string { return "rewriting" }

func (g *globals) rekeyStore(cmd *cobra.Command, key []byte) error {
	rekey := func(ctx context.Context, db *siftdb.DB) error { return db.Rekey(ctx, key) }
	if err := g.store.loadKey(cmd); err != nil {
		return err
	}
	given, other := g.store.options.EncryptionKey, key
	if bytes.Equal(given, key) {
		other = nil // the environment may name the new key while the store is still plain
	}
	return crypt.TryEither(given, other, func(secret []byte) error {
		g.store.options.EncryptionKey = secret
		return g.withProgress(cmd, changeExisting, rekeyStatus, rekey)
	})
}

func (g *globals) rekeyMember(cmd *cobra.Command, key []byte) error {
	options, err := g.store.optionsFor(cmd, g.dir, changeExisting)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	defer showProgress(cmd, rekeyStatus)()
	return g.retryWhileLocked(ctx, func() error { return cluster.Rekey(ctx, g.dir, options, key) })
}
