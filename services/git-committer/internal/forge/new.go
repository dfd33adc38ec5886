package forge

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
)

// Options are what a Forge needs of its service.
type Options struct {
	Config  *config.Config
	Network *httpclient.Network
	Clock   clockwork.Clock
}

// repository is what the three kinds have in common.
type repository struct {
	owner, name string
	method      config.MergeMethod
	// root is that of the API, which client reaches.
	root   string
	client *http.Client
}

// New makes no network call. Keep the result, which remembers rate limits, tokens and answers.
func New(project config.Project, options Options) (Forge, error) {
	root, err := forgeauth.API(project.Forge)
	if err != nil {
		return nil, err
	}
	through := &transport{
		project: project, root: root, clock: options.Clock, pace: pace{clock: options.Clock},
		tokens: forgeauth.New(options.Config, options.Network, options.Clock, forgeauth.Write),
	}
	r := repository{method: options.Config.PullRequests.MergeMethod, root: root.String(), client: &http.Client{Transport: through}}
	r.owner, r.name, _ = strings.Cut(project.Path, "/")
	switch {
	case project.Kind == config.GitLab:
		return newGitLab(r)
	case r.name == "" || strings.Contains(r.name, "/"):
		return nil, fmt.Errorf("%q is not OWNER/NAME; check the url of the forge %s", project.Path, project.URL)
	case project.Kind == config.Gitea:
		return newGitea(r)
	}
	through.answers = newAnswers()
	if !grpcclient.IsLoopback(root.Hostname()) {
		through.pace.betweenWrites = gitHubBetweenWrites
	}
	return newGitHub(r)
}
