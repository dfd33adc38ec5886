package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Duration is a positive length of time, written as 30s or 5m.
type Duration time.Duration

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration such as 30s or 5m", text)
	}
	*d = Duration(parsed)
	return nil
}

// Std converts to the standard type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Bytes is an amount of memory, written as 512Mi or 2Gi.
type Bytes int64

// UnmarshalText reads an amount.
func (b *Bytes) UnmarshalText(text []byte) error {
	const least = 32 << 20
	amount, err := resource.ParseQuantity(strings.TrimSuffix(string(text), "B"))
	// Value wraps around above the largest int64.
	if err != nil || amount.CmpInt64(least) < 0 || amount.CmpInt64(math.MaxInt64) > 0 {
		return fmt.Errorf("%q is not an amount of at least 32Mi, such as 512Mi or 2Gi", text)
	}
	*b = Bytes(amount.Value())
	return nil
}

// ChartPolicy is the policy of releases that have none; empty leaves them unmanaged.
type ChartPolicy string

// UnmarshalText checks the range.
func (p *ChartPolicy) UnmarshalText(text []byte) error {
	if _, err := policy.ParseRange(string(text)); err != nil {
		return err
	}
	*p = ChartPolicy(text)
	return nil
}

// Secret is written in place, or as {file: PATH} or {env: NAME}.
type Secret struct {
	File string `yaml:"file"`
	Env  string `yaml:"env"`

	literal string
}

// Literal returns a secret that holds value.
func Literal(value string) Secret { return Secret{literal: value} }

// UnmarshalText takes the secret as written.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Literal(string(text))
	return nil
}

// String keeps the secret out of anything that prints it by accident.
func (Secret) String() string { return "(secret)" }

// IsSet reports whether the secret was given in any form.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read returns the secret. It is read each time, so a rotated one is picked up.
func (s Secret) Read() (string, error) {
	switch {
	case s.File != "":
		content, err := os.ReadFile(s.File)
		if err != nil {
			return "", fmt.Errorf("reading a secret: %w", err)
		}
		return strings.TrimRight(string(content), "\r\n"), nil
	case s.Env != "":
		if value := os.Getenv(s.Env); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("reading a secret: the environment variable %s is not set", s.Env)
	}
	return s.literal, nil
}

// Mirror rewrites a source URL's prefix before it is fetched.
type Mirror struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

// Check says what is wrong with a mirror, if anything.
func (m Mirror) Check() error {
	_, rest, _ := strings.Cut(m.To, "://")
	host, _, _ := strings.Cut(cmp.Or(rest, m.To), "/")
	switch {
	case m.From == "" || m.To == "":
		return errors.New("a mirror needs both from and to, as FROM=TO on the command line")
	case strings.Contains(host, "@") && strings.Contains(host[:strings.LastIndex(host, "@")], ":"):
		// Mirrored URLs are stored and shown.
		return errors.New("a mirror's URL cannot hold a password; put it in a credentials entry")
	}
	if _, err := weburl.Parse("https://" + cmp.Or(rest, m.To)); err != nil && !weburl.IsSCP(m.To) {
		return fmt.Errorf("a mirror's URL is invalid: %w", err)
	}
	return nil
}

// Mirrored applies the mirror with the longest prefix that fits address. A prefix
// without a scheme fits any scheme.
func (c *Config) Mirrored(address string) string {
	scheme, _, _ := strings.Cut(address, "://")
	withScheme := func(s string) string {
		if strings.Contains(s, "://") {
			return s
		}
		return scheme + "://" + s
	}
	result := address
	longest := 0
	for _, mirror := range c.Mirrors {
		from := withScheme(mirror.Value.From)
		to := withScheme(mirror.Value.To)
		rest, fits := strings.CutPrefix(address+"/", from)
		if !fits || len(from) < longest {
			continue
		}
		if strings.HasSuffix(from, "/") || strings.HasPrefix(rest, "/") {
			to = strings.TrimSuffix(to, "/") + "/"
			rest = strings.TrimPrefix(rest, "/")
		}
		result = strings.TrimSuffix(to+rest, "/")
		longest = len(from)
	}
	return result
}
