package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/resp"
	"github.com/siftdb/siftdb/internal/text/escape"
)

// clusterFlags say how to reach a member of a cluster.
type clusterFlags struct {
	server, user, passwordFile string
	tls                        tlsFiles
}

func newClusterCommand(g *globals) *cobra.Command {
	var f clusterFlags
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Show and change the members of a replicated server",
		Long: `Show and change the members of a replicated server, through any of them.

The user needs the admin right. A password comes from --password-file or $` + passwordVariable + `.
To add a member, start it with serve --join. Only init works on a folder instead.`,
		Example: `  kvcli cluster status --server 127.0.0.1:6381
  kvcli cluster lead b --server 127.0.0.1:6381
  kvcli cluster remove c --server 127.0.0.1:6381`,
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.server, "server", defaultAddress, "`HOST:PORT` at which clients reach any member")
	flags.StringVar(&f.user, "user", "", "sign in as the user with this `NAME`")
	flags.StringVar(&f.passwordFile, "password-file", "", "`FILE` that holds the user's password")
	flags.StringVar(&f.tls.ca, "tls-ca", "", "use TLS, and trust the certificates in this PEM `FILE`")
	flags.StringVar(&f.tls.cert, "tls-cert", "", "use TLS, with the client certificate in this PEM `FILE`")
	flags.StringVar(&f.tls.key, "tls-key", "", "PEM `FILE` of that certificate's key")
	change := func(verb, short, done string) *cobra.Command {
		return &cobra.Command{Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := f.request(cmd, "RAFT", verb, args[0]); err != nil {
				return err
			}
			return printLine(cmd, fmt.Sprintf(done, args[0]))
		}}
	}
	cmd.AddCommand(
		&cobra.Command{Use: "status", Short: "Show each member's role and lag", Args: cobra.NoArgs, RunE: f.status},
		change("remove", "Take a member out of the cluster, for good", "Removed %s."),
		change("lead", "Make a member the leader", "%s is the leader."),
	)
	g.store.ignoreIn(cmd.Commands())
	cmd.AddCommand(newClusterInitCommand(g))
	return cmd
}

func newClusterInitCommand(g *globals) *cobra.Command {
	var config cluster.Config
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make the store the only member of a new cluster",
		Long: `Make the folder that --db names, empty or not, the only member of a new cluster.
Then run it with serve --node NAME, and let the other nodes join it.

Do this once for a cluster. A node that has lost its disk must join again instead.`,
		Example: "  kvcli --db data cluster init --node a --peer-listen 127.0.0.1:7381",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := g.store.optionsFor(cmd, g.dir, changeOrCreate)
			if err != nil {
				return err
			}
			config.Dir, config.Options = g.dir, *options
			if err := g.retryWhileLocked(cmd.Context(), func() error { return cluster.Init(config) }); err != nil {
				return err
			}
			return printLine(cmd, fmt.Sprintf("%s is the only member of a new cluster. Run it with serve --node %s.", g.dir, config.Name))
		},
	}
	cmd.Flags().StringVar(&config.Name, "node", "", "the member's `NAME`")
	cmd.Flags().StringVar(&config.PeerListen, "peer-listen", "", "`HOST:PORT` at which the other nodes will reach it")
	_ = cmd.MarkFlagRequired("node") // it fails only for a flag that does not exist
	_ = cmd.MarkFlagRequired("peer-listen")
	return cmd
}

func (f *clusterFlags) status(cmd *cobra.Command, _ []string) error {
	reply, err := f.request(cmd, "RAFT", "STATUS")
	if err != nil {
		return err
	} else if len(reply.Elements) == 0 {
		return fmt.Errorf("%s is not a member of a cluster yet; its log says what it waits for", f.server)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tCLIENTS\tPEERS\tAPPLIED\tLAG")
	hasLeader := false
	for _, member := range reply.Elements {
		m := map[string]string{}
		for pair := range slices.Chunk(member.Elements, 2) {
			m[pair[0].Text] = cmp.Or(escape.String(pair[len(pair)-1].Text), "-")
		}
		if hasLeader = hasLeader || m["role"] == "leader"; m["reachable"] != "true" {
			m["role"] += " (unreachable)"
		}
		if m["damaged"] == "true" {
			m["role"] += " (damaged)"
		}
		if m["full"] == "true" {
			m["role"] += " (disk full)"
		}
		fmt.Fprintln(table, strings.Join([]string{m["name"], m["role"], m["address"], m["peer-address"], m["applied"], m["lag"]}, "\t"))
	}
	if err := table.Flush(); err != nil || hasLeader {
		return err
	}
	warn(cmd, f.server+" knows of no leader")
	return nil
}

// request signs in, and sends one command.
func (f *clusterFlags) request(cmd *cobra.Command, words ...string) (reply resp.Reply, err error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 20*time.Second)
	defer cancel()
	password := os.Getenv(passwordVariable)
	if f.passwordFile != "" {
		if password, err = readPassword(ctx, cmd, f.passwordFile); err != nil {
			return reply, err
		}
	}
	requests := [][]string{words}
	if password != "" || f.user != "" {
		requests = [][]string{{"AUTH", cmp.Or(f.user, acl.DefaultUser), password}, words}
	}
	conn, err := f.dial(ctx)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for in := bufio.NewReader(conn); len(requests) > 0 && err == nil; requests = requests[1:] {
		var out resp.Writer
		out.Strings(requests[0])
		if _, err = conn.Write(out.Bytes()); err == nil {
			reply, err = resp.ReadReply(in)
		}
	}
	return reply, f.explain(err)
}

func (f *clusterFlags) dial(ctx context.Context) (net.Conn, error) {
	if f.tls == (tlsFiles{}) {
		return new(net.Dialer).DialContext(ctx, "tcp", f.server)
	} else if (f.tls.cert == "") != (f.tls.key == "") {
		return nil, errors.New("a client certificate needs both --tls-cert and --tls-key")
	}
	certificates, authorities, err := f.tls.load()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: certificates, RootCAs: authorities, MinVersion: tls.VersionTLS12}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", f.server)
}

func (f *clusterFlags) explain(err error) error {
	reply, isReply := errors.AsType[resp.ReplyError](err)
	switch text := strings.TrimPrefix(string(reply), "ERR "); {
	case err == nil:
		return nil
	case !isReply:
		return fmt.Errorf("%s gave no reply; is it a member's address for clients, and does it need --tls-ca? %w", f.server, err)
	case strings.HasPrefix(text, "unknown command"):
		return fmt.Errorf("%s is not a member of a cluster; it was started without --node", f.server)
	case strings.HasPrefix(text, "NOAUTH"):
		return fmt.Errorf("%s needs a password; give it with --password-file or $%s", f.server, passwordVariable)
	default:
		return errors.New(text)
	}
}
