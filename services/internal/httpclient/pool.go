package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"
)

// tlsFiles has the paths of PEM files, or their contents. Any may be empty.
type tlsFiles struct{ networkCA, ca, cert, key string }

func (f tlsFiles) read() (tlsFiles, error) {
	for _, file := range []*string{&f.networkCA, &f.ca, &f.cert, &f.key} {
		if *file == "" {
			continue
		}
		content, err := os.ReadFile(*file)
		if err != nil {
			return f, fmt.Errorf("reading a certificate or its key: %w", err)
		}
		*file = string(content)
	}
	return f, nil
}

type pools struct {
	mutex   sync.Mutex
	byFiles map[tlsFiles]pool
}

type pool struct {
	*http.Transport
	// contents is what its files held when it was made.
	contents tlsFiles
}

func (p *pools) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, each := range p.byFiles {
		each.CloseIdleConnections()
	}
}

// pool is made afresh when a file has been rotated, as an open connection would go on with the old certificates.
func (n *Network) pool(files tlsFiles) (*http.Transport, error) {
	files.networkCA = n.settings.CAFile
	contents, err := files.read()
	if err != nil {
		return nil, err
	}
	n.pools.mutex.Lock()
	defer n.pools.mutex.Unlock()
	if old, exists := n.pools.byFiles[files]; exists {
		if old.contents == contents {
			return old.Transport, nil
		}
		old.CloseIdleConnections()
	}
	tlsConfig, err := newTLSConfig(files, contents)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: n.Proxy, DialContext: newDialer(n.settings.AllowLinkLocal).DialContext, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 8, IdleConnTimeout: 90 * time.Second,
		// Otherwise a dead HTTP/2 connection would be used for every later request.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}
	n.pools.byFiles[files] = pool{transport, contents}
	return transport, nil
}

func newTLSConfig(files, contents tlsFiles) (*tls.Config, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	for file, pem := range map[string]string{files.networkCA: contents.networkCA, files.ca: contents.ca} {
		if file == "" {
			continue
		}
		if tlsConfig.RootCAs == nil {
			var err error
			tlsConfig.RootCAs, err = x509.SystemCertPool()
			if err != nil {
				tlsConfig.RootCAs = x509.NewCertPool()
			}
		}
		if !tlsConfig.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	if files.cert != "" {
		certificate, err := tls.X509KeyPair([]byte(contents.cert), []byte(contents.key))
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", files.cert, files.key, err)
		}
		// Unlike Certificates, this presents it whichever issuers the server names.
		tlsConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
	}
	return tlsConfig, nil
}
