package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/engine/filecache"
	"github.com/siftdb/siftdb/internal/server"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/metrics"
)

const defaultAddress = "127.0.0.1:6380"

type serveFlags struct {
	config                server.Config
	listen, metrics       string
	passwordFile, aclFile string
	allowNoPassword       bool
	tls                   tlsFiles
	node                  nodeFlags
	requestSize           int64
}

func newServeCommand(g *globals) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the store, and Bloom filters in it, to Valkey and Redis clients",
		Long: `Serve the store, and Bloom filters in it, to Valkey and Redis clients.

A password comes from --password-file or $` + passwordVariable + `. Without one, only a
loopback address is accepted. Ctrl-C or SIGTERM finishes the requests in
progress and closes the store.

The password is the only line of its file that is not blank, and white space around
it is part of it. That file and the ACL file are UTF-8, or UTF-16 with a byte-order
mark, and may have any system's line endings.

With --node, three or five servers act as one, which outlives the loss of a minority.`,
		Example: `  kvcli serve
  valkey-cli -p 6380 BF.ADD seen alice
  kvcli serve --listen :6380 --password-file secret --tls-cert cert.pem --tls-key key.pem
  kvcli --db a serve --node a --cluster a=127.0.0.1:7381,b=127.0.0.1:7382,c=127.0.0.1:7383`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd, g) },
	}
	flags, limits, defaults := cmd.Flags(), &f.config.Limits, server.DefaultLimits
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", defaultAddress, "`HOST:PORT` to listen on")
	flags.StringVar(&f.metrics, "metrics", "", "serve /metrics for Prometheus on `HOST:PORT`")
	flags.StringVar(&f.passwordFile, "password-file", "", "`FILE` that holds the default user's password")
	flags.StringVar(&f.aclFile, "acl-file", "", "`FILE` of users, in Valkey's ACL syntax")
	flags.BoolVar(&f.allowNoPassword, "allow-no-password", false, "let other machines connect without a password")
	flags.StringVar(&f.tls.cert, "tls-cert", "", "accept only TLS, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.tls.key, "tls-key", "", "PEM `FILE` of the certificate's key")
	flags.StringVar(&f.tls.ca, "tls-client-ca", "", "require client certificates signed by those in this PEM `FILE`")
	flags.StringVar(&f.config.BackupDir, "backup-dir", "", "let BGSAVE make checkpoints in `DIR`")
	flags.StringToStringVar(&f.config.Settings, "config", nil, "a bf.* setting, as `NAME=VALUE`; may be repeated")
	flags.IntVar(&limits.Clients, "max-clients", defaults.Clients, "at most `N` clients at once, or as many as fit in --max-client-memory")
	flags.IntVar(&limits.Arguments, "max-arguments", defaults.Arguments, "at most `N` arguments in a request")
	flags.IntVar(&limits.QueuedCommands, "max-queued", defaults.QueuedCommands, "at most `N` commands in a transaction")
	flags.IntVar(&limits.TrackedKeys, "max-tracked-keys", defaults.TrackedKeys, "track at most `N` keys for clients' caches, and about 200,000 for each GiB of --max-client-memory if that is fewer")
	f.requestSize, limits.UnreadBytes, limits.ClientMemory = int64(defaults.RequestBytes), defaults.UnreadBytes, defaults.ClientMemory
	flags.Var((*sizeFlag)(&f.requestSize), "max-request-size", "largest `SIZE` of a request or a reply")
	flags.Var((*sizeFlag)(&limits.UnreadBytes), "max-unread-size", "largest `SIZE` of one client's unread replies")
	flags.Var((*sizeFlag)(&limits.ClientMemory), "max-client-memory", "`SIZE` of the memory for all clients' requests, transactions and unread replies; a quarter of --memory-limit if that is set")
	flags.DurationVar(&limits.TransactionTime, "max-transaction-time", defaults.TransactionTime, "abort a transaction that keeps others waiting for this `DURATION`")
	f.node.define(flags)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, g *globals) error {
	ctx, stop := untilSignal(cmd)
	defer stop()
	if err := f.completeConfig(ctx, cmd); err != nil {
		return err
	}
	if err := f.shareMemory(&g.store, cmd.Flags().Changed("max-client-memory")); err != nil {
		return err
	}
	f.config.Durability = g.store.options.Durability
	if err := g.store.loadKey(cmd); err != nil {
		return err
	}
	f.config.Logger = crypt.Redact(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), crypt.NewRing(g.store.key()))
	wanted := f.config.Limits
	inMemory := wanted.WithDefaults(f.config.TLS != nil)
	f.config.Limits = inMemory
	if err := f.fitDescriptors(g.store.options.MaxOpenFiles); err != nil {
		return err
	}

	// Listen before opening the store, so that a failure to listen does not
	// create a store.
	listener, err := f.openListener(net.ListenTCP)
	if err != nil {
		return err
	}
	defer listener.Close()
	var metricsListener net.Listener
	if f.metrics != "" {
		if metricsListener, err = f.openMetricsListener(net.ListenTCP); err != nil {
			return err
		}
		defer metricsListener.Close()
	}
	start := func(collector prometheus.Collector, details ...string) (stop func()) {
		logger := f.config.Logger
		line := []slog.Attr{slog.Any("address", listener.Addr()), slog.String("store", g.dir)}
		for pair := range slices.Chunk(details, 2) {
			line = append(line, slog.String(pair[0], pair[1]))
		}
		logger.LogAttrs(ctx, slog.LevelInfo, "serving", line...)
		if stop = func() {}; metricsListener != nil {
			stop = serveMetrics(collector, metricsListener, logger)
		}
		f.warnOfLoweredLimits(cmd, wanted, inMemory)
		return stop
	}
	if f.node.config.Name != "" {
		return f.serveAsMember(ctx, cmd, g, listener, start)
	}
	return g.withStore(cmd, changeOrCreate, func(db *siftdb.DB) error {
		s, err := server.New(db, f.config)
		if err != nil {
			return err
		}
		defer start(metrics.NewCollector(db, nil), "durability", f.config.Durability.String())()
		s.Serve(ctx, listener)
		return nil
	})
}

// A startFunc logs that the server is ready, with some names and values, and serves the metrics until stop is called.
type startFunc func(collector prometheus.Collector, details ...string) (stop func())

// warnOfLoweredLimits names each limit that is in force instead of the wanted one, and the bound that has set it.
// The defaults are meant to follow --max-client-memory, so that bound is reported only for a flag that was given.
func (f *serveFlags) warnOfLoweredLimits(cmd *cobra.Command, wanted, inMemory server.Limits) {
	logger := f.config.Logger
	warnOfMemory := func(flag string, asked, limit int) {
		if limit < asked && cmd.Flags().Changed(flag) {
			logger.Warn("--"+flag+" is lowered to fit --max-client-memory", "wanted", asked, flag, limit)
		}
	}
	if clients := f.config.Limits.Clients; clients < inMemory.Clients {
		logger.Warn("--max-clients is lowered to fit the limit on open files; raise that with ulimit -n", "wanted", wanted.Clients, "max-clients", clients)
	} else {
		warnOfMemory("max-clients", wanted.Clients, clients)
	}
	warnOfMemory("max-tracked-keys", wanted.TrackedKeys, inMemory.TrackedKeys)
	warnOfMemory("max-request-size", wanted.RequestBytes, inMemory.RequestBytes)
}

// fitDescriptors lowers --max-clients so that clients cannot take the descriptors that the store needs.
func (f *serveFlags) fitDescriptors(openTables int) error {
	// These are for the logs, the files that are being written, a backup, the listeners and Go itself.
	others := 28
	if f.metrics != "" {
		others += maxMetricsClients
	}
	if f.node.config.Name != "" {
		others += cluster.MaxDescriptors
	}
	limit := filecache.DescriptorLimit()
	clients := limit - cmp.Or(openTables, filecache.DefaultLimit()) - others
	if clients < 1 {
		return fmt.Errorf("the process may open only %d files, which leaves none for clients; raise ulimit -n, or lower --max-open-files", limit)
	}
	f.config.Limits.Clients = min(f.config.Limits.Clients, clients)
	return nil
}

// openListener resolves the address only once, so that it binds the same
// address that it checked.
func (f *serveFlags) openListener(listen func(string, *net.TCPAddr) (*net.TCPListener, error)) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT: %w", err)
	}
	if err := server.CheckExposure(address, f.config.Users); err != nil && !f.allowNoPassword {
		return nil, fmt.Errorf("%w; set one with --password-file, $%s or --acl-file, or pass --allow-no-password", err, passwordVariable)
	}
	return listen("tcp", address)
}

// completeConfig checks the flags and reads the files that they name.
func (f *serveFlags) completeConfig(ctx context.Context, cmd *cobra.Command) (err error) {
	limits := &f.config.Limits
	if min(limits.Clients, limits.Arguments, limits.QueuedCommands, limits.TrackedKeys) < 1 || limits.TransactionTime <= 0 {
		return errors.New("every --max flag must be at least 1")
	}
	if min(f.requestSize, limits.UnreadBytes) < 1<<10 || max(f.requestSize, limits.UnreadBytes) > siftdb.MaxBatchSize/2 {
		return errors.New("--max-request-size and --max-unread-size must be from 1KiB to 512MiB")
	}
	if limits.ClientMemory < 1<<20 {
		return errors.New("--max-client-memory must be at least 1MiB")
	}
	limits.RequestBytes = int(f.requestSize)
	if err := server.CheckSettings(f.config.Settings); err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if err := f.node.completeConfig(); err != nil {
		return err
	}
	if f.config.Users, err = f.loadUsers(ctx, cmd); err != nil {
		return err
	}
	if f.config.TLS, err = f.loadTLS(); err != nil || f.config.BackupDir == "" {
		return err
	}
	return os.MkdirAll(f.config.BackupDir, 0o700)
}

func (f *serveFlags) loadTLS() (*tls.Config, error) {
	if f.tls == (tlsFiles{}) {
		return nil, nil
	}
	if f.tls.cert == "" || f.tls.key == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	certificates, authorities, err := f.tls.load()
	config := &tls.Config{Certificates: certificates, ClientCAs: authorities, MinVersion: tls.VersionTLS12}
	if authorities != nil {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}
