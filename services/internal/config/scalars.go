package config

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// Duration is a positive length of time, written as 30s or 5m.
type Duration time.Duration

// UnmarshalText parses a duration.
func (d *Duration) UnmarshalText(written []byte) error {
	parsed, err := time.ParseDuration(string(written))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration such as 30s or 5m", written)
	}
	*d = Duration(parsed)
	return nil
}

// Std returns the duration as a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Bytes is an amount of memory, written as 512Mi or 2Gi.
type Bytes int64

// UnmarshalText parses an amount of memory.
func (b *Bytes) UnmarshalText(written []byte) error {
	const minimum = 32 << 20
	amount, err := resource.ParseQuantity(strings.TrimSuffix(string(written), "B"))
	// The upper bound is needed because Quantity.Value wraps around above the largest int64.
	if err != nil || amount.CmpInt64(minimum) < 0 || amount.CmpInt64(math.MaxInt64) > 0 {
		return fmt.Errorf("%q is not an amount of at least 32Mi, such as 512Mi or 2Gi", written)
	}
	*b = Bytes(amount.Value())
	return nil
}

// ChartPolicy is the default policy, for releases that have no policy in git. If it is "", they are unmanaged.
type ChartPolicy string

// UnmarshalText accepts only a valid range.
func (p *ChartPolicy) UnmarshalText(written []byte) error {
	if _, err := policy.ParseRange(string(written)); err != nil {
		return err
	}
	*p = ChartPolicy(written)
	return nil
}

// WebAddress is an HTTP or HTTPS URL without a login and without a final slash.
type WebAddress string

// UnmarshalText validates the URL, and drops a final slash.
func (a *WebAddress) UnmarshalText(written []byte) error {
	parsed, err := weburl.Parse(string(written))
	switch {
	case err != nil:
		return err
	case parsed.User != nil:
		return errors.New("the URL must not contain a user name or a password")
	case !isHTTP(parsed):
		return fmt.Errorf("%q is not a URL such as https://pawl.example", redact.URL(string(written)))
	}
	*a = WebAddress(strings.TrimSuffix(parsed.String(), "/"))
	return nil
}

// isHTTP reports whether a URL has a host and the scheme http or https.
func isHTTP(address *url.URL) bool {
	hasHTTPScheme := address.Scheme == "https" || address.Scheme == "http"
	return hasHTTPScheme && address.Host != ""
}

// parseChoice stores written in target, and returns an error with a suggestion unless it is one of the choices.
func parseChoice[T ~string](target *T, written []byte, choices ...T) error {
	*target = T(written)
	if slices.Contains(choices, *target) {
		return nil
	}
	names := lists.Map(choices, func(choice T) string { return string(choice) })
	return fmt.Errorf("%q is not valid; %s", written, text.Suggest(string(written), names))
}
