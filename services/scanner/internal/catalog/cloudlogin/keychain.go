// Package cloudlogin logs in to ECR, Artifact Registry and ACR with the scanner's workload identity.
package cloudlogin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/singleflight"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
)

const (
	loginTimeout = 10 * time.Second
	// maxLifetime is how long a login is cached. The clouds allow far longer, but a rotated identity
	// should be in use soon.
	maxLifetime = 15 * time.Minute
	// failureLifetime is how long a failure is cached, so that a registry's repositories do not each wait for it.
	failureLifetime = 30 * time.Second
	maxErrorLength  = 400
)

// provider is the way to log in to one cloud's registries.
type provider struct {
	// identityVariables are the environment variables through which the cloud gives a workload its identity.
	identityVariables []string
	logIn             func(k *Keychain, ctx context.Context, host string) (login, error)
}

var providers = map[config.Cloud]provider{
	config.AWS: {
		identityVariables: []string{
			"AWS_WEB_IDENTITY_TOKEN_FILE",
			"AWS_CONTAINER_CREDENTIALS_FULL_URI",
			"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		},
		logIn: (*Keychain).logInToECR,
	},
	config.GCP: {
		identityVariables: []string{googleIdentityVariable},
		logIn:             (*Keychain).logInToGoogle,
	},
	config.Azure: {
		identityVariables: []string{azureIdentityVariable},
		logIn:             (*Keychain).logInToACR,
	},
}

// HasIdentity reports whether the environment holds an identity for the registry at host. It makes no network call.
func HasIdentity(host string) bool {
	for _, name := range providers[config.CloudOf(host)].identityVariables {
		if os.Getenv(name) != "" {
			return true
		}
	}
	return false
}

// Keychain caches a login for each registry. It is safe for concurrent use.
type Keychain struct {
	client   *http.Client
	proxy    func(*http.Request) (*url.URL, error)
	clock    clockwork.Clock
	renewals singleflight.Group

	mutex  sync.Mutex
	logins map[string]login
}

// login is the result of one attempt to log in to a registry.
type login struct {
	auth authn.AuthConfig
	err  error
	// expires is when to log in again. A provider leaves it zero if the login is sure to outlast maxLifetime.
	expires time.Time
}

// New returns a keychain that reaches token services through client. An SDK that needs an HTTP client of its own
// goes through proxy.
func New(client *http.Client, proxy func(*http.Request) (*url.URL, error), clock clockwork.Clock) *Keychain {
	return &Keychain{client: client, proxy: proxy, clock: clock, logins: map[string]login{}}
}

// Login returns the login for the registry at host, which must be a cloud's own registry.
func (k *Keychain) Login(ctx context.Context, host string) (*authn.AuthConfig, error) {
	if config.CloudOf(host) == "" {
		return nil, fmt.Errorf("%s is not a cloud's own registry, so it gets no identity", host)
	}
	done := k.renewals.DoChan(host, func() (any, error) {
		// Other callers may be waiting for the same login, so this caller must not cancel it.
		k.renewIfExpired(context.WithoutCancel(ctx), host)
		return nil, nil
	})
	select {
	case <-done:
		cached := k.cachedLogin(host)
		return &cached.auth, cached.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (k *Keychain) cachedLogin(host string) login {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.logins[host]
}

func (k *Keychain) renewIfExpired(ctx context.Context, host string) {
	if k.clock.Now().Before(k.cachedLogin(host).expires) {
		return
	}
	renewed := k.attemptLogin(ctx, host)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.logins[host] = renewed
}

// attemptLogin returns a login or a failure, with the time until which it may be cached.
func (k *Keychain) attemptLogin(ctx context.Context, host string) login {
	latestExpiry := k.clock.Now().Add(maxLifetime)
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	cloud := config.CloudOf(host)
	result, err := providers[cloud].logIn(k, ctx, host)
	if err != nil {
		reason := text.Cut(text.Line(err.Error()), maxErrorLength)
		return login{
			err:     fmt.Errorf("logging in with the %s identity: %s", cloud, reason),
			expires: k.clock.Now().Add(failureLifetime),
		}
	}
	if result.expires.IsZero() || result.expires.After(latestExpiry) {
		result.expires = latestExpiry
	}
	return result
}
