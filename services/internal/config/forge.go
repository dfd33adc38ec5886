package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// ForgeKind is the API that a forge has.
type ForgeKind string

// The kinds. Forgejo is read as Gitea.
const (
	GitHub ForgeKind = "github"
	GitLab ForgeKind = "gitlab"
	Gitea  ForgeKind = "gitea"
)

// UnmarshalText checks the kind.
func (k *ForgeKind) UnmarshalText(written []byte) error {
	err := choose(k, written, GitHub, GitLab, Gitea, "forgejo")
	if *k == "forgejo" {
		*k = Gitea
	}
	return err
}

// choose stores written if it is one of the choices.
func choose[T ~string](target *T, written []byte, choices ...T) error {
	*target = T(written)
	if !slices.Contains(choices, *target) {
		return fmt.Errorf("%q is not valid; %s", written, text.Suggest(string(written), lists.Map(choices, func(choice T) string { return string(choice) })))
	}
	return nil
}

// Forge is a server that has pull requests.
type Forge struct {
	// URL is that of its web pages, under which its repositories lie.
	URL  string    `yaml:"url"`
	Kind ForgeKind `yaml:"kind"`
	// API is the root of its REST API, if that is not where its kind has it.
	API string `yaml:"api"`
	// SSHHost is the name that it has in SSH URLs, if that is another.
	SSHHost string `yaml:"sshHost"`
	Token   Secret `yaml:"token"`
	App     App    `yaml:"app"`
}

// App is a GitHub App.
type App struct {
	// ID may also be its client ID.
	ID string `yaml:"id"`
	// InstallationID is looked up for each repository if it is 0.
	InstallationID int    `yaml:"installationID"`
	PrivateKey     Secret `yaml:"privateKey"`
}

func (f Forge) check() error {
	isWeb := func(address string) bool {
		parsed, err := url.Parse(address)
		return err == nil && parsed.Host != "" && parsed.User == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	}
	switch hasApp := f.App != (App{}); {
	case !isWeb(f.URL) || f.API != "" && !isWeb(f.API):
		return errors.New("a forge's url and api are such as https://git.example, with no login in them")
	case f.Kind == "":
		return errors.New("a forge needs its kind: github, gitlab, gitea or forgejo")
	case hasApp && f.Kind != GitHub:
		return errors.New("app is for GitHub; give this forge a token")
	case hasApp == f.Token.IsSet():
		return errors.New("a forge needs a token or, on GitHub, an app, and not both")
	case hasApp && (f.App.ID == "" || !f.App.PrivateKey.IsSet()):
		return errors.New("an app needs its id and its privateKey")
	}
	return nil
}

// Project is a repository as its forge names it.
type Project struct {
	Forge
	// Path is OWNER/NAME. On GitLab it may have more parts.
	Path string
}

// ProjectAt finds the repository with that git URL. The two public forges need only their usual variables.
func (c *Config) ProjectAt(address string) (Project, bool) {
	remote, err := weburl.Parse(address)
	if err != nil {
		return Project{}, false
	}
	forges := lists.Map(c.Forges, func(entry strictyaml.At[Forge]) Forge { return entry.Value })
	for _, public := range []Forge{
		{URL: "https://github.com", Kind: GitHub, Token: Secret{Env: "GH_TOKEN"}},
		{URL: "https://github.com", Kind: GitHub, Token: Secret{Env: "GITHUB_TOKEN"}},
		{URL: "https://gitlab.com", Kind: GitLab, Token: Secret{Env: "GITLAB_TOKEN"}},
	} {
		if os.Getenv(public.Token.Env) != "" {
			forges = append(forges, public)
		}
	}
	for _, forge := range forges {
		if path := forge.pathOf(remote); strings.Contains(path, "/") {
			return Project{forge, path}, true
		}
	}
	return Project{}, false
}

func (f Forge) pathOf(remote *url.URL) string {
	home, err := url.Parse(f.URL)
	path := remote.Path
	switch {
	case err != nil:
		return ""
	case weburl.Under(remote, home):
		path = strings.TrimPrefix(path, strings.TrimSuffix(home.Path, "/"))
	case remote.Scheme != "ssh" || !strings.EqualFold(remote.Hostname(), cmp.Or(f.SSHHost, home.Hostname())):
		return ""
	}
	return strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

// PullRequests governs those that Pawl opens.
type PullRequests struct {
	// Limit is how many may be open in one repository; 0 is any number.
	Limit     int      `yaml:"limit"`
	Labels    []string `yaml:"labels"`
	Reviewers []string `yaml:"reviewers"`
	// MergeMethod is empty for one that the repository allows.
	MergeMethod  MergeMethod  `yaml:"mergeMethod"`
	BranchPrefix BranchPrefix `yaml:"branchPrefix"`
	// AwaitChecks is how long a commit that has no check is given to get one, before autoMerge goes without.
	AwaitChecks Duration `yaml:"awaitChecks"`
}

// MergeMethod is how autoMerge merges.
type MergeMethod string

// The methods.
const (
	MergeCommit MergeMethod = "merge"
	Squash      MergeMethod = "squash"
	Rebase      MergeMethod = "rebase"
)

// UnmarshalText checks the method.
func (m *MergeMethod) UnmarshalText(written []byte) error {
	return choose(m, written, MergeCommit, Squash, Rebase)
}

// BranchPrefix is the folder of Pawl's branches.
type BranchPrefix string

var branchFolder = regexp.MustCompile(`^\w[\w-]*(/\w[\w-]*)*$`)

// UnmarshalText checks the prefix.
func (p *BranchPrefix) UnmarshalText(written []byte) error {
	*p = BranchPrefix(strings.TrimSuffix(string(written), "/"))
	if !branchFolder.MatchString(string(*p)) {
		return fmt.Errorf("%q is not a folder of branches, such as pawl or bots/pawl", written)
	}
	return nil
}
