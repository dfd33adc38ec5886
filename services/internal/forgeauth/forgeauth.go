// Package forgeauth comes by the token for a repository on a forge: the configured one, or one minted for a GitHub App.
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

// Access is what a minted token allows. A configured token allows whatever it does.
type Access int

// A token to Read can only fetch; one to Write has all the App's permissions.
const (
	Read Access = iota
	Write
)

// Tokens keeps one service's minted tokens. It is safe for concurrent use.
type Tokens struct {
	config  *config.Config
	network *httpclient.Network
	clock   clockwork.Clock
	access  Access

	mutex         sync.Mutex
	installations map[config.Project]*installation
}

// New makes no network call.
func New(settings *config.Config, network *httpclient.Network, clock clockwork.Clock, access Access) *Tokens {
	return &Tokens{config: settings, network: network, clock: clock, access: access, installations: map[config.Project]*installation{}}
}

// For returns the token to use now. Ask again for each request, since tokens rotate and expire.
func (t *Tokens) For(ctx context.Context, project config.Project) (string, error) {
	if project.Token.IsSet() {
		return project.Token.Read()
	}
	return t.installation(project).token(ctx)
}

// Forget drops a minted token that the forge has refused, so that the next one is new.
func (t *Tokens) Forget(project config.Project) { t.installation(project).current.Store(nil) }

func (t *Tokens) installation(project config.Project) *installation {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.installations[project] == nil {
		t.installations[project] = &installation{Tokens: t, project: project, minting: make(chan struct{}, 1)}
	}
	return t.installations[project]
}

// Transport presents token to the origin of api alone. The CA and client certificate are those configured for it.
func (t *Tokens) Transport(api *url.URL, token string) *httpclient.Transport {
	credential := t.config.CredentialFor(api)
	credential.Username = ""
	credential.Password = config.Secret{}
	credential.Token = config.Literal(token)
	return t.network.Transport(api, credential)
}

// GitUser is the user name that goes with a token in git over HTTP.
func GitUser(kind config.ForgeKind) string {
	if kind == config.GitHub {
		return "x-access-token"
	}
	return "oauth2"
}

var apiPaths = map[config.ForgeKind]string{config.GitHub: "/api/v3", config.GitLab: "/api/v4", config.Gitea: "/api/v1"}

// API returns the root of a forge's REST API, without a last slash.
func API(forge config.Forge) (*url.URL, error) {
	if forge.API != "" {
		return url.Parse(strings.TrimRight(forge.API, "/"))
	}
	root, err := url.Parse(strings.TrimRight(forge.URL, "/"))
	if err != nil {
		return nil, err
	}
	if host := strings.ToLower(root.Hostname()); forge.Kind == config.GitHub && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		root.Host = "api." + host
	} else {
		root.Path += apiPaths[forge.Kind]
	}
	return root, nil
}
