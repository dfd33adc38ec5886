// Package cloudlogin logs in to ECR, Artifact Registry and ACR as the workload that the scanner runs as.
package cloudlogin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/jonboulle/clockwork"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/config"
)

const (
	patience = 10 * time.Second
	// lifetime is far less than the clouds give, so that a rotated identity is soon in use.
	lifetime = 15 * time.Minute
	// failureLifetime keeps each of a registry's repositories from waiting for the same failure.
	failureLifetime = 30 * time.Second
)

type provider struct {
	// variables are those by which a platform hands a workload its identity.
	variables []string
	logIn     func(k *Keychain, ctx context.Context, host string) (login, error)
}

var providers = map[config.Cloud]provider{
	config.AWS:   {[]string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"}, (*Keychain).logInToECR},
	config.GCP:   {[]string{googleCredentialsFile}, (*Keychain).logInToGoogle},
	config.Azure: {[]string{azureTokenFile}, (*Keychain).logInToACR},
}

// IsOffered reports whether the environment holds an identity for that registry. It asks nobody.
func IsOffered(host string) bool {
	return slices.ContainsFunc(providers[config.CloudOf(host)].variables, func(name string) bool { return os.Getenv(name) != "" })
}

// Keychain keeps a login for each registry. It is safe for concurrent use.
type Keychain struct {
	client *http.Client
	proxy  func(*http.Request) (*url.URL, error)
	clock  clockwork.Clock
	asking singleflight.Group

	mutex  sync.Mutex
	logins map[string]login
}

type login struct {
	authn.AuthConfig
	err error
	// expires is zero if the login surely outlasts lifetime.
	expires time.Time
}

// New returns a keychain that reaches token services through client, or through proxy where an SDK needs its own.
func New(client *http.Client, proxy func(*http.Request) (*url.URL, error), clock clockwork.Clock) *Keychain {
	return &Keychain{client: client, proxy: proxy, clock: clock, logins: map[string]login{}}
}

// Login returns one for a registry's host, which must be its cloud's own.
func (k *Keychain) Login(ctx context.Context, host string) (*authn.AuthConfig, error) {
	if config.CloudOf(host) == "" {
		return nil, fmt.Errorf("%s is not a cloud's own registry, so it gets no identity", host)
	}
	// Others may be waiting for the same login, so it outlives this caller.
	done := k.asking.DoChan(host, func() (any, error) { k.renew(context.WithoutCancel(ctx), host); return nil, nil })
	select {
	case <-done:
		kept := k.kept(host)
		return &kept.AuthConfig, kept.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (k *Keychain) kept(host string) login {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.logins[host]
}

func (k *Keychain) renew(ctx context.Context, host string) {
	now := k.clock.Now()
	if now.Before(k.kept(host).expires) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, k.client), patience)
	defer cancel()
	cloud := config.CloudOf(host)
	fresh, err := providers[cloud].logIn(k, ctx, host)
	if err != nil {
		fresh = login{err: fmt.Errorf("logging in with the %s identity: %s", cloud, text.Cut(text.Line(err.Error()), 400)), expires: k.clock.Now().Add(failureLifetime)}
	} else if latest := now.Add(lifetime); fresh.expires.IsZero() || fresh.expires.After(latest) {
		fresh.expires = latest
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.logins[host] = fresh
}
