// Package weburl parses and compares URLs that may hold secrets, so that a credential goes only to the origin that it
// was given for and never appears in an error.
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
	// scpLike matches [user@]host:path. Its groups are the authority and the path.
	scpLike = regexp.MustCompile(`^((?:[^@/\s]+@)?[^:/\\\s]{2,}):(.+)$`)
	// hostInPath matches a path that could itself be read as user@host:path.
	hostInPath = regexp.MustCompile(`@.*:`)
	// quotedText matches a quoted string in an error message.
	quotedText = regexp.MustCompile(` ?"(\\.|[^"\\])*"`)
)

// IsSCP reports whether address has git's short form for SSH, user@host:path.
func IsSCP(address string) bool {
	return !strings.Contains(address, "://") && scpLike.MatchString(address)
}

// Parse parses a URL, or git's short form for SSH. Its errors never quote the URL, which may hold a password.
func Parse(address string) (*url.URL, error) {
	parsed, err := parse(address)
	if err == nil && redact.MayHideLogin(parsed) {
		return nil, errors.New("it is unclear which part is the host; " + EscapingAdvice +
			", and an @ after the host as %40")
	}
	return parsed, err
}

// EscapingAdvice is the end of an error message about a URL whose password may have been misread as another part.
const EscapingAdvice = "write a /, ?, # or % in a password as %2F, %3F, %23 or %25"

func parse(address string) (*url.URL, error) {
	if IsSCP(address) {
		return parseSCP(address)
	}
	parsed, err := url.Parse(address)
	return parsed, Cause(err)
}

// parseSCP converts git's short form for SSH to an ssh:// URL. It refuses an address in which the git client might
// find another host, because credentials and the allowed hosts are matched against the host that is found here.
func parseSCP(address string) (*url.URL, error) {
	groups := scpLike.FindStringSubmatch(address)
	authority := groups[1]
	repositoryPath := groups[2]
	parsed, err := url.Parse("ssh://" + authority + "/" + repositoryPath)
	if err != nil {
		return nil, Cause(err)
	}
	at := strings.Index(authority, "@")
	hasEmptyUser := at == 0
	writtenHost := authority[at+1:]
	if hasEmptyUser || parsed.Host != writtenHost || hostInPath.MatchString(repositoryPath) {
		return nil, errors.New("it is unclear which part is the host; write it as ssh://user@host/path")
	}
	return parsed, nil
}

// Cause returns an error of net/http or net/url without the URL that those packages put in front, and without the
// parts of a URL that they quote. It returns any other error as it is.
func Cause(err error) error {
	urlErr, ok := errors.AsType[*url.Error](err)
	switch {
	case !ok:
		return err
	case urlErr.Op == "parse":
		return errors.New(quotedText.ReplaceAllString(urlErr.Err.Error(), "") + "; " + EscapingAdvice)
	case strings.Contains(urlErr.Err.Error(), "failed to parse Location header"):
		return errors.New("the server redirects to an invalid URL")
	}
	return redact.Error(urlErr.Err)
}

// Origin returns a URL's scheme, host and port in a canonical form, so that origins can be compared as text.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), Port(u))
}

// Port returns the port of a URL, or else the default port of its scheme.
func Port(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

// Under reports whether target has the same origin as base, and lies at or below the path of base.
func Under(target, base *url.URL) bool {
	return Origin(target) == Origin(base) && strings.HasPrefix(directoryPath(target), directoryPath(base))
}

// directoryPath returns the cleaned path of a URL, without a .git suffix and with a final slash.
func directoryPath(u *url.URL) string {
	cleaned := strings.TrimSuffix(path.Clean("/"+u.Path), ".git")
	return strings.TrimSuffix(cleaned, "/") + "/"
}

// Display formats a URL without the parts that may be secret: its login, query and fragment.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
