package signature_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/jonboulle/clockwork"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/signature"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

const (
	manifestType  = "application/vnd.oci.image.manifest.v1+json"
	indexType     = "application/vnd.oci.image.index.v1+json"
	bundleType    = "application/vnd.dev.sigstore.bundle.v0.3+json"
	statementType = "application/vnd.in-toto+json"

	otherDigest = "sha256:0000000000000000000000000000000000000000000000000000000000000000"
)

// object is a JSON object. A []byte in it is encoded as base64.
type object = map[string]any

var masker = secret.FromSharedSecret("shared")

// must panics on an error in setting up a test.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func encode(value any) []byte { return must(json.Marshal(value)) }

func hash(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", hash(content)) }

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(name, content, 0o600))
	return name
}

// key signs as cosign does.
type key struct{ *ecdsa.PrivateKey }

func newKey() key { return key{must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} }

func (k key) sign(content []byte) []byte {
	return must(k.Sign(rand.Reader, hash(content), crypto.SHA256))
}

func (k key) sealed() []byte {
	return masker.Seal(string(must(cryptoutils.MarshalPublicKeyToPEM(k.Public()))))
}

// tagSignature is a layer under a chart's signature tag.
type tagSignature struct {
	payload, signature []byte
	annotations        map[string]string
}

func (k key) signForTag(digest string) tagSignature {
	payload := encode(object{"critical": object{"image": object{"docker-manifest-digest": digest}}})
	return tagSignature{payload: payload, signature: k.sign(payload), annotations: map[string]string{}}
}

// signStatement returns an in-toto statement about a digest, and its signature in a DSSE envelope.
func (k key) signStatement(digest string) (statement, signed []byte) {
	statement = encode(object{
		"_type":         "https://in-toto.io/Statement/v1",
		"subject":       []object{{"digest": object{"sha256": strings.TrimPrefix(digest, "sha256:")}}},
		"predicateType": "https://sigstore.dev/cosign/sign/v1",
		"predicate":     object{},
	})
	message := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(statementType), statementType, len(statement), statement)
	return statement, k.sign(message)
}

func (k key) signBundle(digest string) []byte {
	statement, signed := k.signStatement(digest)
	return newBundle(statement, signed, object{"publicKey": object{"hint": "any"}})
}

func newBundle(statement, signed []byte, material object) []byte {
	envelope := object{"payload": statement, "payloadType": statementType, "signatures": []object{{"sig": signed}}}
	return encode(object{"mediaType": bundleType, "verificationMaterial": material, "dsseEnvelope": envelope})
}

// chart is one chart in a registry of its own.
type chart struct {
	t      *testing.T
	digest string
	source *pawlv1.Source
	// dataDir is the scanner's data directory.
	dataDir string

	registry        http.Handler
	hasReferrersAPI bool
	referrers       []object
	// fault, if set, is given each request first, and reports whether it has answered.
	fault atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newChart(t *testing.T, hasReferrersAPI bool) *chart {
	t.Helper()
	c := &chart{t: t, hasReferrersAPI: hasReferrersAPI, dataDir: t.TempDir()}
	silent := registry.Logger(log.New(io.Discard, "", 0))
	c.registry = registry.New(silent, registry.WithReferrersSupport(hasReferrersAPI))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := c.fault.Load(); fault == nil || !(*fault)(w, r) {
			c.registry.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	c.source = must(source.New("oci://"+server.Listener.Addr().String()+"/shop", ""))
	layer := c.pushBlob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", []byte("a chart"))
	c.digest = digestOf(c.pushManifest("1.0.1", object{"mediaType": manifestType, "layers": []object{layer}}))
	return c
}

func (c *chart) upload(method, path, contentType string, content []byte) {
	c.t.Helper()
	request := httptest.NewRequest(method, "/v2/shop/"+path, bytes.NewReader(content))
	request.Header.Set("Content-Type", contentType)
	reply := httptest.NewRecorder()
	c.registry.ServeHTTP(reply, request)
	if reply.Code != http.StatusCreated {
		c.t.Fatalf("%s: %d %s", path, reply.Code, reply.Body)
	}
}

func describe(mediaType string, content []byte) object {
	return object{"mediaType": mediaType, "digest": digestOf(content), "size": len(content)}
}

func (c *chart) pushBlob(mediaType string, content []byte) object {
	c.upload(http.MethodPost, "blobs/uploads/?digest="+digestOf(content), mediaType, content)
	return describe(mediaType, content)
}

func (c *chart) pushManifest(tag string, manifest object) []byte {
	manifest["schemaVersion"] = 2
	content := encode(manifest)
	c.upload(http.MethodPut, "manifests/"+tag, fmt.Sprint(manifest["mediaType"]), content)
	return content
}

func (c *chart) digestTag() string { return strings.Replace(c.digest, ":", "-", 1) }

func (c *chart) attachToTag(signatures ...tagSignature) {
	var layers []object
	for _, signed := range signatures {
		layer := c.pushBlob("application/vnd.dev.cosign.simplesigning.v1+json", signed.payload)
		signed.annotations["dev.cosignproject.cosign/signature"] = base64.StdEncoding.EncodeToString(signed.signature)
		layer["annotations"] = signed.annotations
		layers = append(layers, layer)
	}
	c.pushManifest(c.digestTag()+".sig", object{"mediaType": manifestType, "layers": layers})
}

func (c *chart) attachReferrer(mediaType string, content []byte) {
	manifest := c.pushManifest(fmt.Sprint("referrer", len(c.referrers)), object{
		"mediaType": manifestType,
		"layers":    []object{c.pushBlob(mediaType, content)},
		"subject":   object{"mediaType": manifestType, "digest": c.digest},
	})
	c.referrers = append(c.referrers, describe(manifestType, manifest))
	if !c.hasReferrersAPI {
		c.pushManifest(c.digestTag(), object{"mediaType": indexType, "manifests": c.referrers})
	}
}

// answer makes the registry give a fixed answer to each request whose path contains part.
func (c *chart) answer(part string, status int, body string) {
	fault := func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, part) {
			return false
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	}
	c.fault.Store(&fault)
}

// verify returns "accepted", or the kind of error and its text. Each call stands for a new scanner process.
func (c *chart) verify(configuration string, wanted *pawlv1.Verification) string {
	c.t.Helper()
	if !strings.Contains(configuration, "allowedHosts") {
		configuration += "\nnetwork: {allowedHosts: [127.0.0.1]}"
	}
	settings := must(config.Load(writeFile(c.t, []byte(configuration))))
	network := httpclient.New(settings.Network)
	defer network.Close()
	clock := clockwork.NewRealClock()
	fetcher := fetch.New(settings, network, clock)
	roots := &signature.Roots{Settings: settings.Sigstore.Value, Fetcher: fetcher, Dir: c.dataDir, Clock: clock}
	verifier := &signature.Verifier{Fetcher: fetcher, Masker: masker, Roots: roots}
	request := &pawlv1.ArchiveRequest{Source: c.source, Digest: c.digest, Verification: wanted}
	err := verifier.Verify(c.t.Context(), request)
	if err == nil {
		return "accepted"
	}
	return strings.TrimPrefix(fetch.ErrorKind(err).String(), "ARCHIVE_ERROR_") + ": " + err.Error()
}

func expectPrefix(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
