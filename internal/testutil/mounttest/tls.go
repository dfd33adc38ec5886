package mounttest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// Server is an HTTPS server on loopback that asks its clients for a certificate.
type Server struct {
	*httptest.Server

	tb          testing.TB
	certificate atomic.Pointer[tls.Certificate]
}

// Serve starts a server, which stops when the test ends. It has no certificate until Renew is called.
func Serve(tb testing.TB, handler http.HandlerFunc) *Server {
	tb.Helper()
	s := &Server{Server: httptest.NewUnstartedServer(handler), tb: tb}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			Certificates: []tls.Certificate{*s.certificate.Load()},
			ClientAuth:   tls.RequestClientCert,
		}, nil
	}}
	s.StartTLS()
	tb.Cleanup(s.Close)
	return s
}

// Renew gives the server a new self-signed certificate with that common name, and returns the certificate and its key
// as PEM. Open connections are not closed.
func (s *Server) Renew(name string) (cert, key string) {
	s.tb.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(s.tb, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().Add(time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(s.tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(s.tb, err)
	s.certificate.Store(&tls.Certificate{Certificate: [][]byte{certDER}, PrivateKey: private})
	return encodePEM("CERTIFICATE", certDER), encodePEM("PRIVATE KEY", keyDER)
}

func encodePEM(blockType string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}

// ClientName returns the common name in a request's client certificate, or "" if there is no certificate.
func ClientName(r *http.Request) string {
	if len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}
