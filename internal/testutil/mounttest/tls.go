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

// Server speaks TLS on loopback, and asks its clients for a certificate.
type Server struct {
	*httptest.Server

	tb      testing.TB
	current atomic.Pointer[tls.Certificate]
}

// Serve starts one. It has no certificate until Renew.
func Serve(tb testing.TB, handler http.HandlerFunc) *Server {
	tb.Helper()
	s := &Server{Server: httptest.NewUnstartedServer(handler), tb: tb}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*s.current.Load()}, ClientAuth: tls.RequestClientCert}, nil
	}}
	s.StartTLS()
	tb.Cleanup(s.Close)
	return s
}

// Renew gives the server a self-signed certificate of that name, and returns it in PEM. Open connections stay.
func (s *Server) Renew(name string) (cert, key string) {
	s.tb.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(s.tb, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(s.tb, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(s.tb, err)
	s.current.Store(&tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private})
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// ClientName is the name in a request's certificate, or "".
func ClientName(r *http.Request) string {
	if len(r.TLS.PeerCertificates) == 0 {
		return ""
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}
