package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// tlsFiles holds either the paths of the PEM files for a connection, or their contents. Any field may be empty.
type tlsFiles struct {
	networkCA    string
	credentialCA string
	cert         string
	key          string
}

// readTLSFiles returns the contents of the files at paths.
func readTLSFiles(paths tlsFiles) (tlsFiles, error) {
	contents := paths
	for _, field := range []*string{&contents.networkCA, &contents.credentialCA, &contents.cert, &contents.key} {
		if *field == "" {
			continue
		}
		content, err := os.ReadFile(*field)
		if err != nil {
			return tlsFiles{}, fmt.Errorf("reading a certificate or its key: %w", err)
		}
		*field = string(content)
	}
	return contents, nil
}

// pools holds one pool of connections for each combination of TLS files.
type pools struct {
	mutex   sync.Mutex
	byPaths map[tlsFiles]pool
}

// pool is the connections that share one TLS configuration.
type pool struct {
	transport *http.Transport
	// contents is what the TLS files held when the pool was created.
	contents tlsFiles
}

func (p *pools) closeIdleConnections() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, existing := range p.byPaths {
		existing.transport.CloseIdleConnections()
	}
}

// pooledTransport returns the shared transport for the TLS files at paths. It replaces the transport when a file has
// been rotated, because an open connection would keep using the old certificates.
func (n *Network) pooledTransport(paths tlsFiles) (*http.Transport, error) {
	contents, err := readTLSFiles(paths)
	if err != nil {
		return nil, err
	}
	n.pools.mutex.Lock()
	defer n.pools.mutex.Unlock()
	if existing, exists := n.pools.byPaths[paths]; exists {
		if existing.contents == contents {
			return existing.transport, nil
		}
		existing.transport.CloseIdleConnections()
	}
	tlsConfig, err := newTLSConfig(paths, contents)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{}
	if !n.settings.AllowLinkLocal {
		dialer = newCheckingDialer()
	}
	transport := &http.Transport{
		Proxy:               n.Proxy,
		DialContext:         dialer.DialContext,
		TLSClientConfig:     tlsConfig,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     90 * time.Second,
		// Without pings, a dead HTTP/2 connection would be used for every later request.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}
	n.pools.byPaths[paths] = pool{transport: transport, contents: contents}
	return transport, nil
}

// newTLSConfig returns a configuration that trusts the system's CAs and those in contents, and presents the client
// certificate in contents.
func newTLSConfig(paths, contents tlsFiles) (*tls.Config, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, ca := range []struct{ path, pem string }{
		{path: paths.networkCA, pem: contents.networkCA},
		{path: paths.credentialCA, pem: contents.credentialCA},
	} {
		if ca.path == "" {
			continue
		}
		if tlsConfig.RootCAs == nil {
			tlsConfig.RootCAs = systemCertPoolOrEmpty()
		}
		if !tlsConfig.RootCAs.AppendCertsFromPEM([]byte(ca.pem)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", ca.path)
		}
	}
	if paths.cert == "" {
		return tlsConfig, nil
	}
	certificate, err := tls.X509KeyPair([]byte(contents.cert), []byte(contents.key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", paths.cert, paths.key, err)
	}
	// Unlike the Certificates field, this callback presents the certificate whichever issuers the server names.
	tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &certificate, nil
	}
	return tlsConfig, nil
}

func systemCertPoolOrEmpty() *x509.CertPool {
	certPool, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return certPool
}
