package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"

	"golang.org/x/net/netutil"
)

// MaxDescriptors is about the most files and sockets that a node needs besides its store's.
const MaxDescriptors = maxAccepted + 48

// maxAccepted bounds the connections on the port for peers. Each other node takes two.
const maxAccepted = 48

// TCP is the Network of real nodes.
type TCP struct {
	TLS *tls.Config // from MutualTLS, or nil
	// AllowInsecure allows other addresses than loopback without TLS.
	AllowInsecure bool
}

// MutualTLS returns a configuration in which each side needs a certificate that the authorities have signed.
// That alone admits a node, so the names in a certificate do not matter.
func MutualTLS(certificate tls.Certificate, authorities *x509.CertPool) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13,
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain
		VerifyConnection: func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
			for _, intermediate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(intermediate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		},
	}
}

// resolve returns address with an IP for its host, if that may be used. The caller uses
// the result, so that a name cannot resolve to another host meanwhile.
func (t TCP) resolve(address string) (string, error) {
	if t.TLS != nil || t.AllowInsecure {
		return address, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", err
	}
	if !resolved.IP.IsLoopback() {
		return "", refusef("%s is not a loopback address, so the nodes need --peer-tls-cert, --peer-tls-key and --peer-tls-ca, or --allow-insecure-peers", address)
	}
	return resolved.String(), nil
}

// Check returns an error if nodes may not talk over address. It passes a name that does not resolve yet.
func (t TCP) Check(address string) error {
	if _, err := t.resolve(address); isRefusal(err) {
		return err
	}
	return nil
}

// Listen implements Network.
func (t TCP) Listen(address string) (net.Listener, error) {
	address, err := t.resolve(address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	if listener = netutil.LimitListener(listener, maxAccepted); t.TLS != nil {
		listener = tls.NewListener(listener, t.TLS)
	}
	return listener, nil
}

// Dial implements Network.
func (t TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	address, err := t.resolve(address)
	if err != nil {
		return nil, err
	}
	if t.TLS != nil {
		return (&tls.Dialer{Config: t.TLS}).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
