package world

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
)

// The formats of what cosign signs, and of the manifest that holds one signature.
const (
	signedPayload     = `{"critical":{"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`
	signatureManifest = `{"schemaVersion":2,"mediaType":%q,"layers":[{` +
		`"mediaType":"application/vnd.dev.cosign.simplesigning.v1+json","digest":%q,"size":%d,` +
		`"annotations":{"dev.cosignproject.cosign/signature":%q}}]}`
)

// Signer is the name of someone who signs charts. The key is derived from the name.
type Signer string

func (s Signer) key() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(s))
	return ed25519.NewKeyFromSeed(seed[:])
}

// PublicKey returns the content of the signer's cosign.pub.
func (s Signer) PublicKey() []byte {
	encoded, _ := x509.MarshalPKIXPublicKey(s.key().Public()) // every Ed25519 key can be encoded
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: encoded})
}

// Sign stores a cosign signature of a manifest, in place of any earlier signature.
func (r *Registry) Sign(repository, digest string, signer Signer) {
	r.t.Helper()
	payload := fmt.Sprintf(signedPayload, digest)
	payloadDigest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(payload)))
	r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+payloadDigest, payload)
	signature := base64.StdEncoding.EncodeToString(ed25519.Sign(signer.key(), []byte(payload)))
	manifest := fmt.Sprintf(signatureManifest, manifestType, payloadDigest, len(payload), signature)
	r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+strings.Replace(digest, ":", "-", 1)+".sig", manifest)
}
