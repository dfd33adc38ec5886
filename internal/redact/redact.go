// Package redact removes credentials from URLs that are about to be shown, even from URLs that do not parse.
package redact

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// urlInText matches a URL up to white space or a double quote. Any other character may be part of a password.
var urlInText = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"]+`)

// Text applies URL to each URL in a message.
func Text(message string) string {
	if !strings.Contains(message, "://") {
		return message
	}
	return urlInText.ReplaceAllStringFunc(message, func(found string) string {
		// Trailing punctuation belongs to the sentence.
		address := strings.TrimRight(found, ".,:;)'`")
		return URL(address) + found[len(address):]
	})
}

// URL returns an address without its login, query and fragment. It keeps the user name of an SSH URL.
func URL(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		return address
	}
	parsed, err := url.Parse(address)
	isUnambiguous := err == nil && !MayHideLogin(parsed)
	// The login ends at the last @ of the authority. If the URL is ambiguous, any @ may end the login.
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); isUnambiguous && end >= 0 {
		authority = rest[:end]
	}
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		// This @ may be inside a query. What follows it would then be the rest of the query, and must not be shown.
		if !isUnambiguous && strings.Contains(authority[:at], "?") {
			return scheme + "://…"
		}
		rest = rest[at+1:]
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if isUnambiguous && scheme == "ssh" && parsed.User != nil {
		rest = url.User(parsed.User.Username()).String() + "@" + rest
	}
	return scheme + "://" + rest
}

// MayHideLogin reports whether a URL may have been misread because of an unescaped /, ? or # in its login.
// The start of the login then passes for the host, and the real host follows a later @.
func MayHideLogin(parsed *url.URL) bool {
	// A digest is the usual reason for an @ in a path.
	path := strings.ReplaceAll(parsed.EscapedPath(), "@sha256:", "")
	afterHost := path + parsed.RawQuery + parsed.EscapedFragment()
	if parsed.Host == "" || !strings.Contains(afterHost, "@") {
		return false
	}
	host := parsed.Hostname()
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return false
	}
	_, hasPassword := parsed.User.Password()
	hostMayBeLogin := strings.Contains(parsed.Host, ":") || !strings.Contains(host, ".")
	return hasPassword || hostMayBeLogin || strings.Contains(parsed.Fragment, "@")
}

// Error returns an error that wraps err, and whose message is redacted by Text. It returns nil if err is nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	if message := Text(err.Error()); message != err.Error() {
		return redactedError{message: message, cause: err}
	}
	return err
}

type redactedError struct {
	message string
	cause   error
}

func (e redactedError) Error() string { return e.message }
func (e redactedError) Unwrap() error { return e.cause }
