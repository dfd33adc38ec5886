// Package grpcclient connects to Pawl's gRPC APIs, for people's programs and for the notifier alike.
package grpcclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"

	"github.com/pawl-dev/pawl/internal/localtoken"
)

// maxMessage leaves room for a page of decisions whose pins each feed many clusters.
const maxMessage = 64 << 20

// PingAfter is how long a connection may be silent before it is tested.
const PingAfter = 30 * time.Second

// Login is how a connection is secured, and who makes it.
type Login struct {
	TLS bool
	// CAFile is trusted instead of the system's.
	CAFile, CertFile, KeyFile string
	// Token is asked at each call. If it is nil, a server that the same user runs gets the token that it published.
	Token func() (string, error)
}

// New returns a connection that is made when it is first used.
func New(address string, login Login, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if login.TLS {
		config, err := login.tlsConfig()
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(config)
	}
	var token credentials.PerRPCCredentials = publishedToken{}
	if login.Token != nil {
		token = bearer(login.Token)
	}
	options = append(options, grpc.WithPerRPCCredentials(token))
	// gRPC's own back-off would leave a restarted server unreachable for up to two minutes.
	retry := backoff.DefaultConfig
	retry.BaseDelay = 100 * time.Millisecond
	retry.MaxDelay = 2 * time.Second
	return grpc.NewClient(address, append(options, grpc.WithNoProxy(), grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 10 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: PingAfter}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))...)
}

func (l Login) tlsConfig() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	config.RootCAs, err = Pool(l.CAFile)
	if err != nil || l.CertFile+l.KeyFile == "" {
		return config, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return Certificate(l.CertFile, l.KeyFile) }
	_, err = Certificate(l.CertFile, l.KeyFile)
	return config, err
}

// Certificate reads one with its key.
func Certificate(certFile, keyFile string) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate %q and its key %q: %w", certFile, keyFile, err)
	}
	return &certificate, nil
}

// Pool reads a file of CAs. Given "" it returns nil.
func Pool(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading a CA: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}

type bearer func() (string, error)

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := b()
	return map[string]string{"authorization": "Bearer " + token}, err
}

// RequireTransportSecurity is left to whoever fills in the Login.
func (bearer) RequireTransportSecurity() bool { return false }

// publishedToken goes by the address that is connected, because a name such as localhost may stand for several.
type publishedToken struct{}

func (publishedToken) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	metadata := map[string]string{}
	if server, isKnown := peer.FromContext(ctx); isKnown {
		if token := localtoken.Find(server.Addr); token != "" {
			metadata["authorization"] = "Bearer " + token
		}
	}
	return metadata, nil
}

// RequireTransportSecurity is false because the token never leaves this machine.
func (publishedToken) RequireTransportSecurity() bool { return false }

// IsLoopback reports whether host is this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
