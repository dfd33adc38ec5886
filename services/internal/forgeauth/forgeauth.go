// Package forgeauth provides the token for a repository on a forge: the configured token, or a token that it creates
// for a GitHub App.
package forgeauth

import (
	"context"
	"net/url"
	"strings"
	"sync"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Access is what a GitHub App's token allows. It has no effect on a configured token.
type Access int

const (
	// Read allows only fetching.
	Read Access = iota
	// Write allows everything that the App may do.
	Write
)

// Tokens provides forge tokens to one service, and caches those of GitHub Apps. It is safe for concurrent use.
type Tokens struct {
	config  *config.Config
	network *httpclient.Network
	clock   clockwork.Clock
	access  Access

	mutex         sync.Mutex
	installations map[config.Project]*installation
}

// New returns a Tokens whose GitHub App tokens have the given access. It makes no network call.
func New(settings *config.Config, network *httpclient.Network, clock clockwork.Clock, access Access) *Tokens {
	return &Tokens{
		config:        settings,
		network:       network,
		clock:         clock,
		access:        access,
		installations: map[config.Project]*installation{},
	}
}

// For returns the project's current token. Call it for each request, because tokens rotate and expire.
func (t *Tokens) For(ctx context.Context, project config.Project) (string, error) {
	if project.Token.IsSet() {
		return project.Token.Read()
	}
	return t.installation(project).token(ctx)
}

// Forget drops a cached GitHub App token that the forge has refused, so that For creates a new token.
func (t *Tokens) Forget(project config.Project) {
	t.installation(project).cached.Store(nil)
}

func (t *Tokens) installation(project config.Project) *installation {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.installations[project] == nil {
		t.installations[project] = &installation{tokens: t, project: project, lock: make(chan struct{}, 1)}
	}
	return t.installations[project]
}

// Transport returns a transport that presents token to the origin of api, and to no other origin.
// It uses the CA and the client certificate that are configured for api.
func (t *Tokens) Transport(api *url.URL, token string) *httpclient.Transport {
	credential := t.config.CredentialFor(api)
	credential.Username = ""
	credential.Password = config.Secret{}
	credential.Token = config.Literal(token)
	return t.network.Transport(api, credential)
}

// GitUser returns the user name that goes with a forge's token in git over HTTP.
func GitUser(kind config.ForgeKind) string {
	if kind == config.GitHub {
		return "x-access-token"
	}
	return "oauth2"
}

var apiPaths = map[config.ForgeKind]string{
	config.GitHub: "/api/v3",
	config.GitLab: "/api/v4",
	config.Gitea:  "/api/v1",
}

// API returns the root of a forge's REST API, without a trailing slash.
func API(forge config.Forge) (*url.URL, error) {
	if forge.API != "" {
		return url.Parse(strings.TrimRight(forge.API, "/"))
	}
	root, err := url.Parse(strings.TrimRight(forge.URL, "/"))
	if err != nil {
		return nil, err
	}
	host := strings.ToLower(root.Hostname())
	isHostedByGitHub := host == "github.com" || strings.HasSuffix(host, ".ghe.com")
	if forge.Kind == config.GitHub && isHostedByGitHub {
		root.Host = "api." + host
	} else {
		root.Path += apiPaths[forge.Kind]
	}
	return root, nil
}
