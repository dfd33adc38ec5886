package grpcclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"github.com/pawl-dev/pawl/internal/localtoken"
)

// Login says how a connection is secured, and how the client authenticates.
type Login struct {
	TLS bool
	// CAFile, if set, holds the CAs to trust instead of the system's CAs.
	CAFile string
	// CertFile and KeyFile, if set, hold the client certificate. They are read again for each connection.
	CertFile string
	KeyFile  string
	// Token returns the bearer token, and is called for each call. If Token is nil, a server that the same user runs
	// is sent the token that it has published.
	Token func() (string, error)
}

func (l Login) transportCredentials() (credentials.TransportCredentials, error) {
	if !l.TLS {
		return insecure.NewCredentials(), nil
	}
	rootCAs, err := LoadCertPool(l.CAFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: rootCAs}
	if l.CertFile != "" || l.KeyFile != "" {
		// Report an unusable certificate now, rather than at the first call.
		if _, err := LoadCertificate(l.CertFile, l.KeyFile); err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return LoadCertificate(l.CertFile, l.KeyFile)
		}
	}
	return credentials.NewTLS(config), nil
}

func (l Login) callCredentials() credentials.PerRPCCredentials {
	if l.Token == nil {
		return publishedToken{}
	}
	return bearerToken(l.Token)
}

// LoadCertificate reads a certificate and its key from PEM files.
func LoadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate %q and its key %q: %w", certFile, keyFile, err)
	}
	return &certificate, nil
}

// LoadCertPool reads a PEM file of CAs. It returns nil if file is "".
func LoadCertPool(file string) (*x509.CertPool, error) {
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

// bearerToken sends the token that the function returns.
type bearerToken func() (string, error)

func (b bearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := b()
	return map[string]string{"authorization": "Bearer " + token}, err
}

// RequireTransportSecurity is false because the caller of New decides whether to use TLS.
func (bearerToken) RequireTransportSecurity() bool { return false }

// publishedToken sends the token that a server on this machine has published, if there is any. It looks the token up
// by the connected address, because a name such as localhost may stand for several addresses.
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
