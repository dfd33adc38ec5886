package webhook

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// delivery is an incoming webhook request whose body has been read.
type delivery struct {
	header http.Header
	query  url.Values
	body   []byte
}

// payload returns the JSON of the event. GitHub and Gitea may send it as the only field of a form.
func (d delivery) payload() []byte {
	if !bytes.HasPrefix(d.body, []byte("payload=")) {
		return d.body
	}
	form, _ := url.ParseQuery(string(d.body)) // A malformed form fails later, as invalid JSON.
	return []byte(form.Get("payload"))
}

func decodePayload[T any](d delivery) (event T, err error) {
	if err := json.Unmarshal(d.payload(), &event); err != nil {
		return event, fmt.Errorf("the body is not the JSON that this kind of webhook sends: %w", err)
	}
	return event, nil
}

// hasHubSignature checks GitHub's signature, which covers the whole body.
func hasHubSignature(d delivery, secret string) bool {
	return constantTimeEqual(d.header.Get("X-Hub-Signature-256"), "sha256="+hexHMAC(d.body, secret))
}

// hasGiteaSignature checks Gitea's or Forgejo's signature, which in a form covers only the JSON.
func hasGiteaSignature(d delivery, secret string) bool {
	signature := cmp.Or(d.header.Get("X-Gitea-Signature"), d.header.Get("X-Forgejo-Signature"))
	return constantTimeEqual(signature, hexHMAC(d.payload(), secret))
}

func hasGitLabToken(d delivery, secret string) bool {
	return constantTimeEqual(d.header.Get("X-Gitlab-Token"), secret)
}

// hasAuthorization accepts the secret as a bearer token. It also accepts the bare secret, because Harbor sends
// whatever was typed into its settings.
func hasAuthorization(d delivery, secret string) bool {
	header := d.header.Get("Authorization")
	if constantTimeEqual(header, secret) {
		return true
	}
	scheme, token, _ := strings.Cut(header, " ")
	return strings.EqualFold(scheme, "Bearer") && constantTimeEqual(token, secret)
}

// hasTokenInURL checks the query parameter "token". If a base64 secret is pasted into a URL unescaped, each "+"
// arrives as a space, so that form is accepted too.
func hasTokenInURL(d delivery, secret string) bool {
	token := d.query.Get("token")
	return constantTimeEqual(token, secret) || constantTimeEqual(strings.ReplaceAll(token, " ", "+"), secret)
}

func hasTokenOrSignature(d delivery, secret string) bool {
	return hasAuthorization(d, secret) ||
		constantTimeEqual(d.header.Get("X-Signature"), "sha256="+hexHMAC(d.body, secret))
}

func hexHMAC(content []byte, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}

// constantTimeEqual compares hashes, so that the time it takes reveals nothing about want, not even its length.
func constantTimeEqual(got, want string) bool {
	a := sha256.Sum256([]byte(got))
	b := sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
