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

// delivery is a request whose body has been read.
type delivery struct {
	header http.Header
	query  url.Values
	body   []byte
}

// payload is the body, or its one field if that is a form, as GitHub and Gitea may send.
func (d delivery) payload() []byte {
	if !bytes.HasPrefix(d.body, []byte("payload=")) {
		return d.body
	}
	form, _ := url.ParseQuery(string(d.body)) // what is left of a broken form is not JSON
	return []byte(form.Get("payload"))
}

func decode[T any](d delivery) (event T, err error) {
	if err := json.Unmarshal(d.payload(), &event); err != nil {
		return event, fmt.Errorf("the body is not the JSON that this kind of webhook sends: %w", err)
	}
	return event, nil
}

func hasHubSignature(d delivery, secret string) bool {
	return isSame(d.header.Get("X-Hub-Signature-256"), "sha256="+signature(d.body, secret))
}

// hasGiteaSignature differs from GitHub's in a form, of which only the JSON is signed.
func hasGiteaSignature(d delivery, secret string) bool {
	return isSame(cmp.Or(d.header.Get("X-Gitea-Signature"), d.header.Get("X-Forgejo-Signature")), signature(d.payload(), secret))
}

func hasGitLabToken(d delivery, secret string) bool {
	return isSame(d.header.Get("X-Gitlab-Token"), secret)
}

// hasAuthorization takes the bare secret too, as Harbor sends whatever was typed.
func hasAuthorization(d delivery, secret string) bool {
	given := d.header.Get("Authorization")
	scheme, token, _ := strings.Cut(given, " ")
	return isSame(given, secret) || strings.EqualFold(scheme, "Bearer") && isSame(token, secret)
}

// hasTokenInURL also tries a space as the plus sign it was, before a base64 secret was pasted into a URL.
func hasTokenInURL(d delivery, secret string) bool {
	token := d.query.Get("token")
	return isSame(token, secret) || isSame(strings.ReplaceAll(token, " ", "+"), secret)
}

func hasTokenOrSignature(d delivery, secret string) bool {
	return hasAuthorization(d, secret) || isSame(d.header.Get("X-Signature"), "sha256="+signature(d.body, secret))
}

func signature(content []byte, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}

// isSame compares hashes, so that its time tells nothing of want, not even its length.
func isSame(given, want string) bool {
	a := sha256.Sum256([]byte(given))
	b := sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}
