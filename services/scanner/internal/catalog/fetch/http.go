package fetch

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	maxErrorBodyBytes      = 64 << 10
	maxServerMessageLength = 200
	maxDrainBytes          = 4 << 10
)

// send makes a request without a body. Its errors do not quote the URL, which may hold a credential.
func send(
	ctx context.Context, client *http.Client, method string, target *url.URL, header http.Header,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, weburl.Cause(err)
	}
	request.Header = header
	response, err := client.Do(request)
	return response, weburl.Cause(err)
}

// drainAndClose closes a response. It first reads a little of the body, so that the connection can be reused.
func drainAndClose(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, maxDrainBytes)
	_ = response.Body.Close()
}

// readLimited reads a body of at most limit bytes. If the response announces more, it reads nothing.
func readLimited(response *http.Response, limit int64) ([]byte, error) {
	address := weburl.Display(response.Request.URL)
	tooLarge := archiveError{
		kind:    pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE,
		message: sizelimit.ExceededError{What: address, Bytes: limit}.Error(),
	}
	if response.ContentLength > limit {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	if int64(len(content)) > limit {
		return nil, tooLarge
	}
	return content, nil
}

// readVerified reads a body as readLimited does, and verifies it against digest, unless digest is empty.
func readVerified(response *http.Response, limit int64, digest string) ([]byte, error) {
	content, err := readLimited(response, limit)
	if err != nil {
		return nil, err
	}
	if digest != "" && !hasDigest(content, digest) {
		return nil, archiveError{
			kind:    pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST,
			message: weburl.Display(response.Request.URL) + " does not match its published digest",
		}
	}
	return content, nil
}

// hasDigest accepts "sha256:HEX" and "sha512:HEX", and the bare SHA-256 that a Helm index has.
func hasDigest(content []byte, digest string) bool {
	lower := strings.ToLower(digest)
	if strings.HasPrefix(digest, "sha512:") {
		return lower == fmt.Sprintf("sha512:%x", sha512.Sum512(content))
	}
	return strings.TrimPrefix(lower, "sha256:") == fmt.Sprintf("%x", sha256.Sum256(content))
}

// responseError describes a response with an unexpected status. home is the URL that the credentials are for.
func responseError(response *http.Response, home *url.URL, hasLogin bool) error {
	code := response.StatusCode
	message := fmt.Sprintf("%s answered %d %s", weburl.Display(response.Request.URL), code, http.StatusText(code))
	if explanation := readRegistryError(response); explanation != "" {
		message += ": " + text.Cut(text.Line(redactQuery(explanation, response.Request.URL)), maxServerMessageLength)
	}
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%s (%s)", message, credentialHint(response, home, hasLogin))
	case http.StatusNotFound, http.StatusGone:
		return NewMissingError(message)
	}
	return errors.New(message)
}

// readRegistryError returns the first message of a body in the OCI error format, or "".
func readRegistryError(response *http.Response) string {
	var body struct {
		Errors []struct{ Message string }
	}
	err := json.NewDecoder(io.LimitReader(response.Body, maxErrorBodyBytes)).Decode(&body)
	if err != nil || len(body.Errors) == 0 {
		return ""
	}
	return body.Errors[0].Message
}

// credentialHint says why a request was not authorized.
func credentialHint(response *http.Response, home *url.URL, hasLogin bool) string {
	switch {
	case !hasLogin:
		return "Pawl has no credentials for it"
	case weburl.Origin(response.Request.URL) != weburl.Origin(home):
		return fmt.Sprintf("credentials were withheld after a redirect: they are for %s only", weburl.Origin(home))
	default:
		return "the credentials were not accepted"
	}
}

// redactQuery removes from a server's message the values of the request's query, which may be tokens.
func redactQuery(message string, request *url.URL) string {
	const shortestToken = 6
	for _, values := range request.Query() {
		for _, value := range values {
			if len(value) >= shortestToken {
				message = strings.NewReplacer(value, "…", url.QueryEscape(value), "…").Replace(message)
			}
		}
	}
	return redact.Text(message)
}
