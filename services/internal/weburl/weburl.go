// Package weburl compares URLs by what they mean, so that a credential goes to the
// origin it was given for and to no other.
package weburl

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/redact"
)

var (
	defaultPorts = map[string]string{"http": "80", "https": "443", "oci": "443", "ssh": "22"}
	scpLike      = regexp.MustCompile(`^((?:[^@/\s]+@)?[^:/\\\s]{2,}):(.+)$`)
	laterHost    = regexp.MustCompile(`@.*:`)
	quoted       = regexp.MustCompile(` ?"(\\.|[^"\\])*"`)
)

// IsSCP reports whether address has git's short form for SSH, user@host:path.
func IsSCP(address string) bool {
	return !strings.Contains(address, "://") && scpLike.MatchString(address)
}

// Parse reads a URL, or git's short form for SSH. Its errors never quote the URL,
// which may hold a password.
func Parse(address string) (*url.URL, error) {
	parsed, err := parse(address)
	if err == nil && redact.MayHideLogin(parsed) {
		return nil, errors.New("it is unclear which part is the host; " + EscapingAdvice +
			", and an @ after the host as %40")
	}
	return parsed, err
}

// EscapingAdvice ends the message about a URL that may have been misread because of its password.
const EscapingAdvice = "write a /, ?, # or % in a password as %2F, %3F, %23 or %25"

func parse(address string) (*url.URL, error) {
	if !IsSCP(address) {
		parsed, err := url.Parse(address)
		return parsed, Cause(err)
	}
	parts := scpLike.FindStringSubmatch(address)
	authority := parts[1]
	rest := parts[2]
	parsed, err := url.Parse("ssh://" + authority + "/" + rest)
	// The git client must not dial another host than the one that credentials and the allowed hosts go by.
	if at := strings.Index(authority, "@"); err == nil && (at == 0 || parsed.Host != authority[at+1:] || laterHost.MatchString(rest)) {
		return nil, errors.New("it is unclear which part is the host; write it as ssh://user@host/path")
	}
	return parsed, Cause(err)
}

// Cause strips the URL that net/http and net/url put in front of an error, and the parts of a URL that they quote.
func Cause(err error) error {
	wrapper, ok := errors.AsType[*url.Error](err)
	switch {
	case !ok:
		return err
	case wrapper.Op == "parse":
		return errors.New(quoted.ReplaceAllString(wrapper.Err.Error(), "") + "; " + EscapingAdvice)
	case strings.Contains(wrapper.Err.Error(), "failed to parse Location header"):
		return errors.New("the server redirects to an invalid URL")
	}
	return redact.Error(wrapper.Err)
}

// Origin is a URL's scheme, host and port, in one spelling.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), Port(u))
}

// Port is the one that a URL names, or else its scheme's.
func Port(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

// Under reports whether target has base's origin and lies at or below its path.
func Under(target, base *url.URL) bool {
	folder := func(u *url.URL) string {
		return strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), ".git"), "/") + "/"
	}
	return Origin(target) == Origin(base) && strings.HasPrefix(folder(target), folder(base))
}

// Display spells a URL without the parts that may be secret.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
