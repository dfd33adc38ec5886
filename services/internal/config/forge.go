package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// ForgeKind says which API a forge has.
type ForgeKind string

// The kinds of forge.
const (
	GitHub ForgeKind = "github"
	GitLab ForgeKind = "gitlab"
	Gitea  ForgeKind = "gitea"
)

// forgejo is accepted as another name for Gitea, whose API and webhooks it shares.
const forgejo = "forgejo"

// UnmarshalText accepts only a known kind.
func (k *ForgeKind) UnmarshalText(written []byte) error {
	err := parseChoice(k, written, GitHub, GitLab, Gitea, forgejo)
	if *k == forgejo {
		*k = Gitea
	}
	return err
}

// Forge is a git server that has pull requests.
type Forge struct {
	// URL is the root of the forge's web pages. Its repositories lie under that URL.
	URL  string    `yaml:"url"`
	Kind ForgeKind `yaml:"kind"`
	// API is the root of the REST API, or "" if the API is at the usual place for the kind.
	API string `yaml:"api"`
	// SSHHost is the forge's host name in SSH URLs, or "" if that is the host of URL.
	SSHHost string `yaml:"sshHost"`
	Token   Secret `yaml:"token"`
	App     App    `yaml:"app"`
}

// App is the login of a GitHub App.
type App struct {
	// ID is the app's ID or its client ID.
	ID string `yaml:"id"`
	// InstallationID is 0 to have it looked up for each repository.
	InstallationID int    `yaml:"installationID"`
	PrivateKey     Secret `yaml:"privateKey"`
}

func (f Forge) validate() error {
	hasValidAPI := f.API == "" || isHTTPWithoutLogin(f.API)
	hasApp := f.App != App{}
	isAppComplete := f.App.ID != "" && f.App.PrivateKey.IsSet()
	switch {
	case !isHTTPWithoutLogin(f.URL) || !hasValidAPI:
		return errors.New("a forge's url and api must be HTTP URLs without a login, such as https://git.example")
	case f.Kind == "":
		return errors.New("a forge needs its kind: github, gitlab, gitea or forgejo")
	case hasApp && f.Kind != GitHub:
		return errors.New("app works only with GitHub; give this forge a token instead")
	case hasApp == f.Token.IsSet():
		return errors.New("a forge needs either a token or, on GitHub, an app, but not both")
	case hasApp && !isAppComplete:
		return errors.New("an app needs its id and its privateKey")
	}
	return nil
}

func isHTTPWithoutLogin(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && isHTTP(parsed) && parsed.User == nil
}

// Project is a repository as its forge names it.
type Project struct {
	Forge
	// Path is OWNER/NAME. On GitLab it may have more parts.
	Path string
}

// publicForges need no entry in the configuration. Each is used if its token's environment variable is set.
var publicForges = []Forge{
	{URL: "https://github.com", Kind: GitHub, Token: Secret{Env: "GH_TOKEN"}},
	{URL: "https://github.com", Kind: GitHub, Token: Secret{Env: "GITHUB_TOKEN"}},
	{URL: "https://gitlab.com", Kind: GitLab, Token: Secret{Env: "GITLAB_TOKEN"}},
}

// ProjectAt returns the project with that git URL. It reports false if no known forge hosts the URL.
func (c *Config) ProjectAt(address string) (Project, bool) {
	remote, err := weburl.Parse(address)
	if err != nil {
		return Project{}, false
	}
	for _, forge := range c.knownForges() {
		if path := forge.projectPath(remote); strings.Contains(path, "/") {
			return Project{Forge: forge, Path: path}, true
		}
	}
	return Project{}, false
}

// HasForge reports whether Pawl can open pull requests on any forge.
func (c *Config) HasForge() bool { return len(c.knownForges()) > 0 }

// knownForges returns the configured forges, followed by the public forges for which there is a token.
func (c *Config) knownForges() []Forge {
	var forges []Forge
	for _, entry := range c.Forges {
		forges = append(forges, entry.Value)
	}
	for _, forge := range publicForges {
		if os.Getenv(forge.Token.Env) != "" {
			forges = append(forges, forge)
		}
	}
	return forges
}

// projectPath returns the path of a repository within the forge, or "" if remote is on another server.
func (f Forge) projectPath(remote *url.URL) string {
	root, err := url.Parse(f.URL)
	if err != nil {
		return ""
	}
	sshHost := cmp.Or(f.SSHHost, root.Hostname())
	var path string
	switch {
	case weburl.Under(remote, root):
		path = strings.TrimPrefix(remote.Path, strings.TrimSuffix(root.Path, "/"))
	case remote.Scheme == "ssh" && strings.EqualFold(remote.Hostname(), sshHost):
		path = remote.Path
	default:
		return ""
	}
	return strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}
