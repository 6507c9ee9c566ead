package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/siftdb/siftdb/internal/server"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// nodeFlags are the flags of serve that make it a member of a cluster.
type nodeFlags struct {
	config             cluster.Config
	initial, advertise string
	network            cluster.TCP
	tls                tlsFiles
	authorities        *x509.CertPool // from tls.ca
}

func (f *nodeFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.config.Name, "node", "", "be the member of a cluster that has this `NAME`")
	flags.StringVar(&f.initial, "cluster", "", "start a cluster of the nodes in this `LIST` of NAME=HOST:PORT, with commas between")
	flags.StringVar(&f.config.Join, "join", "", "join the cluster that has a node at `HOST:PORT`")
	flags.StringVar(&f.config.PeerListen, "peer-listen", "", "`HOST:PORT` on which to hear the other nodes (default: this node's in the cluster)")
	flags.StringVar(&f.advertise, "advertise", "", "`HOST:PORT` at which clients are told to reach this node (default: --listen)")
	flags.StringVar(&f.tls.cert, "peer-tls-cert", "", "use TLS between nodes, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.tls.key, "peer-tls-key", "", "PEM `FILE` of that certificate's key")
	flags.StringVar(&f.tls.ca, "peer-tls-ca", "", "admit the nodes whose certificates those in this PEM `FILE` have signed")
	flags.BoolVar(&f.network.AllowInsecure, "allow-insecure-peers", false, "let nodes talk without TLS on other machines, or beside a client port that needs a password")
}

// completeConfig checks the flags, and reads the files that they name.
func (f *nodeFlags) completeConfig() (err error) {
	c := &f.config
	if c.Name == "" {
		if cmp.Or(f.initial, c.Join, c.PeerListen, f.advertise) != "" || f.tls != (tlsFiles{}) || f.network.AllowInsecure {
			return errors.New("the flags for a cluster need --node, with this node's name")
		}
		return nil
	}
	if f.tls != (tlsFiles{}) {
		if f.tls.cert == "" || f.tls.key == "" || f.tls.ca == "" {
			return errors.New("TLS between nodes needs all of --peer-tls-cert, --peer-tls-key and --peer-tls-ca")
		}
		certificates, authorities, err := f.tls.load()
		if err != nil {
			return err
		}
		f.network.TLS, f.authorities = cluster.MutualTLS(certificates[0], authorities), authorities
	}
	if c.Network = f.network; c.Join != "" {
		if err := cmp.Or(cluster.CheckAddress(c.Join), f.network.Check(c.Join)); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	}
	if f.initial != "" {
		c.Bootstrap, err = cluster.ParseMembers(f.initial)
	}
	for _, member := range c.Bootstrap {
		err = cmp.Or(err, f.network.Check(member.Address))
	}
	if err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	return nil
}

// checkPeerPort refuses a port for peers that is easier to get into than the port for clients. A peer can read and change everything.
func (f *serveFlags) checkPeerPort() error {
	hasUsers := f.aclFile != "" || len(f.config.Users.WithoutPassword()) == 0
	switch network := f.node.network; {
	case network.AllowInsecure:
	case network.TLS == nil && (hasUsers || f.tls.ca != ""):
		return errors.New("clients need a password or a certificate, but anyone on this machine could join as a node and read everything; give the nodes --peer-tls-cert, --peer-tls-key and --peer-tls-ca, or pass --allow-insecure-peers")
	case hasUsers && f.tls.ca != "":
		return f.node.checkSeparateFrom(f.tls.ca)
	}
	return nil
}

// checkSeparateFrom refuses a file of the clients' authorities if one of them is also an authority for peers, or is signed by one.
func (f *nodeFlags) checkSeparateFrom(clientCAFile string) error {
	text, err := os.ReadFile(clientCAFile)
	if err != nil {
		return err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue // it admits no client either
		}
		if _, err := authority.Verify(x509.VerifyOptions{Roots: f.authorities, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}); err == nil {
			return errors.New("--peer-tls-ca trusts an authority of --tls-client-ca, so a client could join as a node and need no password; give the nodes an authority of their own, or pass --allow-insecure-peers")
		}
	}
	return nil
}

// serveAsMember is the rest of serve, for a node of a cluster.
func (f *serveFlags) serveAsMember(ctx context.Context, cmd *cobra.Command, g *globals, listener net.Listener, start startFunc) (err error) {
	if err := f.checkPeerPort(); err != nil {
		return err
	}
	config := f.node.config
	config.ClientAddress = cmp.Or(f.node.advertise, cluster.BoundAddress(f.listen, listener))
	if err := cluster.CheckAddress(config.ClientAddress); err != nil {
		return fmt.Errorf("clients are told each node's address, so give this one's with --advertise: %w", err)
	}
	if g.store.set.Changed("durability") {
		warn(cmd, "--durability has no effect on a member of a cluster, which syncs each write on a majority")
	}
	options, err := g.store.optionsFor(cmd, g.dir, changeOrCreate)
	if err != nil {
		return err
	}
	config.Dir, config.Options, config.Logger = g.dir, *options, f.config.Logger
	var node *cluster.Node
	if err := g.retryWhileLocked(ctx, func() (err error) { node, err = cluster.Open(config); return err }); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	member, err := server.NewMember(node, f.config)
	if err != nil {
		return err
	}
	defer start(memberCollector{node}, "node", config.Name, "peer-address", node.Address().String())()
	return member.Serve(ctx, listener)
}
