package world

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"time"
)

// CA is a certificate authority. Its certificates are valid for clients and for servers on 127.0.0.1.
type CA struct {
	// File is the path of the CA's own certificate.
	File string

	t           T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA returns a new CA, which nothing trusts yet.
func NewCA(t T) *CA {
	ca := &CA{t: t, File: filepath.Join(t.TempDir(), "ca.crt")}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	ca.certificate, ca.key = ca.sign("ca", template)
	return ca
}

// Issue writes a certificate and its key, replacing any earlier files of that name, and returns their paths.
func (ca *CA) Issue(name string) (certFile, keyFile string) {
	ca.sign(name, &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	stem := filepath.Join(filepath.Dir(ca.File), name)
	return stem + ".crt", stem + ".key"
}

// sign completes and signs a certificate, and writes NAME.crt and NAME.key. The first certificate is self-signed.
func (ca *CA) sign(name string, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(ca.t, err)
	template.Subject = pkix.Name{CommonName: name}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	parent := ca.certificate
	signer := ca.key
	if parent == nil {
		parent = template
		signer = key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	Must(ca.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(ca.t, err)
	Files{
		name + ".crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		name + ".key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}.Write(ca.t, filepath.Dir(ca.File))
	parsed, err := x509.ParseCertificate(signed)
	Must(ca.t, err)
	return parsed, key
}
