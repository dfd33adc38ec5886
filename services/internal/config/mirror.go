package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Mirror replaces a prefix of a source's URL before the source is fetched.
type Mirror struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

// Check returns an error if the mirror is incomplete or its URL is unusable.
func (m Mirror) Check() error {
	if m.From == "" || m.To == "" {
		return errors.New("a mirror needs both from and to, as FROM=TO on the command line")
	}
	_, afterScheme, _ := strings.Cut(m.To, "://")
	withoutScheme := cmp.Or(afterScheme, m.To)
	// Mirrored URLs are stored and shown, so they must not hold secrets.
	if hasPassword(withoutScheme) {
		return errors.New("a mirror's URL cannot hold a password; put it in a credentials entry")
	}
	if _, err := weburl.Parse("https://" + withoutScheme); err != nil && !weburl.IsSCP(m.To) {
		return fmt.Errorf("a mirror's URL is invalid: %w", err)
	}
	return nil
}

// hasPassword reports whether a URL without its scheme starts with user:password@.
func hasPassword(withoutScheme string) bool {
	authority, _, _ := strings.Cut(withoutScheme, "/")
	loginEnd := strings.LastIndex(authority, "@")
	return loginEnd >= 0 && strings.Contains(authority[:loginEnd], ":")
}

// Mirrored rewrites address by the mirror with the longest matching prefix. A prefix without a scheme matches any
// scheme. If no mirror matches, address is returned as it is.
func (c *Config) Mirrored(address string) string {
	scheme, _, _ := strings.Cut(address, "://")
	result := address
	longest := 0
	for _, mirror := range c.Mirrors {
		from := withDefaultScheme(mirror.Value.From, scheme)
		to := withDefaultScheme(mirror.Value.To, scheme)
		rest, matches := strings.CutPrefix(address+"/", from)
		if !matches || len(from) < longest {
			continue
		}
		// If the prefix ends at a slash, the two parts are joined by exactly one slash.
		if strings.HasSuffix(from, "/") || strings.HasPrefix(rest, "/") {
			to = strings.TrimSuffix(to, "/") + "/"
			rest = strings.TrimPrefix(rest, "/")
		}
		result = strings.TrimSuffix(to+rest, "/")
		longest = len(from)
	}
	return result
}

func withDefaultScheme(address, scheme string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return scheme + "://" + address
}
