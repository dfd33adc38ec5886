package signature_test

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"
)

const (
	issuer    = "https://tokens.example"
	publisher = "https://git.example/shop/release.yaml@refs/tags/1.0.1"
)

var (
	issuerExtension = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}
	sctExtension    = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}
	// signingTime is long ago, so each signer's certificate has expired, as it has for a real chart.
	signingTime = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

// virtualSigstore is a certificate authority with its two logs. The one in sigstore-go's pkg/testing/ca does not do,
// because its certificates lack the signed certificate timestamp (SCT) that Flux demands.
type virtualSigstore struct {
	authority                                  *x509.Certificate
	authorityKey, certificateLog, signatureLog key
	omitsSCT                                   bool
	// logDelay is the time from a certificate's issue until the log gets the signature.
	logDelay time.Duration
}

func newSigstore() *virtualSigstore {
	s := &virtualSigstore{authorityKey: newKey(), certificateLog: newKey(), signatureLog: newKey()}
	s.authority = &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: "sigstore.example"},
		NotBefore:             signingTime.AddDate(-1, 0, 0),
		NotAfter:              signingTime.AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	s.authority = s.issue(s.authority, s.authorityKey)
	return s
}

func (s *virtualSigstore) issue(template *x509.Certificate, holder key) *x509.Certificate {
	encoded := must(x509.CreateCertificate(rand.Reader, template, s.authority, holder.Public(), s.authorityKey))
	return must(x509.ParseCertificate(encoded))
}

func (k key) der() []byte { return must(x509.MarshalPKIXPublicKey(k.Public())) }

func (k key) logID() []byte { return hash(k.der()) }

// trustedRoot returns the content of trusted_root.json.
func (s *virtualSigstore) trustedRoot() []byte {
	validity := object{"start": s.authority.NotBefore}
	describeLog := func(k key) []object {
		return []object{{
			"baseUrl":       "https://log.example",
			"hashAlgorithm": "SHA2_256",
			"logId":         object{"keyId": k.logID()},
			"publicKey":     object{"rawBytes": k.der(), "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": validity},
		}}
	}
	chain := object{"certificates": []object{{"rawBytes": s.authority.Raw}}}
	return encode(object{
		"mediaType":              "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"certificateAuthorities": []object{{"certChain": chain, "validFor": validity}},
		"tlogs":                  describeLog(s.signatureLog),
		"ctlogs":                 describeLog(s.certificateLog),
	})
}

// certify returns a new key, and a certificate that ties the key to the publisher for ten minutes.
func (s *virtualSigstore) certify() (key, *x509.Certificate) {
	holder := newKey()
	template := &x509.Certificate{
		SerialNumber:    big.NewInt(2),
		URIs:            []*url.URL{must(url.Parse(publisher))},
		NotBefore:       signingTime,
		NotAfter:        signingTime.Add(10 * time.Minute),
		KeyUsage:        x509.KeyUsageDigitalSignature,
		ExtKeyUsage:     []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: issuerExtension, Value: []byte(issuer)}},
	}
	if !s.omitsSCT {
		list := withLength(2, withLength(2, s.newSCT(s.issue(template, holder))))
		extension := pkix.Extension{Id: sctExtension, Value: must(asn1.Marshal(list))}
		template.ExtraExtensions = append(template.ExtraExtensions, extension)
	}
	return holder, s.issue(template, holder)
}

// newSCT returns the certificate log's promise for a certificate, as section 3.2 of RFC 6962 encodes it.
func (s *virtualSigstore) newSCT(draft *x509.Certificate) []byte {
	version := []byte{0}
	signatureType := []byte{0}
	precertificateType := []byte{0, 1}
	noExtensions := []byte{0, 0}
	sha256WithECDSA := []byte{4, 3}
	timestamp := binary.BigEndian.AppendUint64(nil, uint64(signingTime.UnixMilli()))
	signed := s.certificateLog.sign(slices.Concat(version, signatureType, timestamp, precertificateType,
		hash(s.authority.RawSubjectPublicKeyInfo), withLength(3, draft.RawTBSCertificate), noExtensions))
	return slices.Concat(
		version, s.certificateLog.logID(), timestamp, noExtensions, sha256WithECDSA, withLength(2, signed))
}

// withLength puts the length of content, in size bytes, in front of it.
func withLength(size int, content []byte) []byte {
	length := binary.BigEndian.AppendUint64(nil, uint64(len(content)))
	return slices.Concat(length[len(length)-size:], content)
}

// promise returns the signature log's record of an entry, and its signature of that record.
func (s *virtualSigstore) promise(body []byte) (record object, signed []byte) {
	record = object{
		"body":           body,
		"integratedTime": signingTime.Add(s.logDelay).Unix(),
		"logID":          hex.EncodeToString(s.signatureLog.logID()),
		"logIndex":       0,
	}
	return record, s.signatureLog.sign(encode(record))
}

func hashObject(content []byte) object {
	return object{"algorithm": "sha256", "value": hex.EncodeToString(hash(content))}
}

func (s *virtualSigstore) signForTag(digest string) tagSignature {
	holder, certificate := s.certify()
	certificatePEM := must(cryptoutils.MarshalCertificateToPEM(certificate))
	signed := holder.signForTag(digest)
	record, promise := s.promise(encode(object{"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": object{
		"data":      object{"hash": hashObject(signed.payload)},
		"signature": object{"content": signed.signature, "publicKey": object{"content": certificatePEM}},
	}}))
	logEntry := encode(object{"SignedEntryTimestamp": promise, "Payload": record})
	signed.annotations["dev.sigstore.cosign/certificate"] = string(certificatePEM)
	signed.annotations["dev.sigstore.cosign/bundle"] = string(logEntry)
	return signed
}

func (s *virtualSigstore) signBundle(digest string) []byte {
	holder, certificate := s.certify()
	statement, signed := holder.signStatement(digest)
	certificatePEM := must(cryptoutils.MarshalCertificateToPEM(certificate))
	body := encode(object{"apiVersion": "0.0.1", "kind": "dsse", "spec": object{
		"envelopeHash": hashObject(nil),
		"payloadHash":  hashObject(statement),
		"signatures":   []object{{"signature": signed, "verifier": certificatePEM}},
	}})
	record, promise := s.promise(body)
	// The entry is the log's only one, so the hash of its leaf is the root hash.
	rootHash := hash(append([]byte{0}, body...))
	head := fmt.Sprintf("log.example - 1\n1\n%s\n", base64.StdEncoding.EncodeToString(rootHash))
	headSignature := slices.Concat(s.signatureLog.logID()[:4], s.signatureLog.sign([]byte(head)))
	checkpoint := fmt.Sprintf("%s\n— log.example %s\n", head, base64.StdEncoding.EncodeToString(headSignature))
	entry := object{
		"logId":             object{"keyId": s.signatureLog.logID()},
		"kindVersion":       object{"kind": "dsse", "version": "0.0.1"},
		"integratedTime":    record["integratedTime"],
		"inclusionPromise":  object{"signedEntryTimestamp": promise},
		"inclusionProof":    object{"rootHash": rootHash, "treeSize": 1, "checkpoint": object{"envelope": checkpoint}},
		"canonicalizedBody": body,
	}
	material := object{"certificate": object{"rawBytes": certificate.Raw}, "tlogEntries": []object{entry}}
	return newBundle(statement, signed, material)
}

// serveTUF starts a TUF repository that holds the trusted root, and returns the server and its root.json.
func (s *virtualSigstore) serveTUF(t *testing.T) (*httptest.Server, []byte) {
	t.Helper()
	owner := newKey()
	expires := time.Now().AddDate(0, 1, 0).UTC()
	root := metadata.Root(expires)
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		check(root.Signed.AddKey(must(metadata.KeyFromPublicKey(owner.Public())), role))
	}
	const target = "trusted_root.json"
	content := s.trustedRoot()
	targets := metadata.Targets(expires)
	targets.Signed.Targets[target] = must(metadata.TargetFile().FromBytes(target, content))
	files := map[string][]byte{
		"/timestamp.json":  signMetadata(metadata.Timestamp(expires), owner),
		"/1.snapshot.json": signMetadata(metadata.Snapshot(expires), owner),
		"/1.targets.json":  signMetadata(targets, owner),
		fmt.Sprintf("/targets/%x.%s", hash(content), target): content,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if files[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(files[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server, signMetadata(root, owner)
}

func signMetadata[T metadata.Roles](document *metadata.Metadata[T], owner key) []byte {
	must(document.Sign(must(sigstore.LoadSigner(owner.PrivateKey, crypto.SHA256))))
	return must(document.ToBytes(false))
}
